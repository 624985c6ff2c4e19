import { SourceMap } from "node:module";
import { build } from "esbuild";
import { advise } from "../advice.mjs";
import { BUNDLE } from "../positions.mjs";

/**
 * The agent, its packages and the SDK as one module that exports `handler` and imports only the host.
 * @param {string} entry
 */
export async function bundle(entry) {
  const main = `
    import "./.agent/sdk/runtime/globals.ts";
    import { exportAgent } from "./.agent/sdk/runtime/handler.ts";
    import agent from "./${entry}";
    export const handler = exportAgent(agent);`;
  const { outputFiles, warnings } = await build({
    stdin: { contents: main, resolveDir: ".", sourcefile: ".agent/main.js" },
    alias: { agentyard: "./.agent/sdk/index.ts" },
    external: ["agentyard:*"],
    bundle: true,
    format: "esm",
    platform: "browser",
    // A package's "worker" build expects fetch but no DOM, as here.
    conditions: ["worker", "module"],
    target: "firefox140",
    // As literals, these would stop the whole bundle from parsing, even in code that never runs.
    supported: { "regexp-unicode-property-escapes": false },
    loader: { ".md": "text" },
    sourcemap: "external",
    sourcesContent: false,
    outfile: BUNDLE,
    write: false,
    logLevel: "silent",
  }).catch((failure) => {
    if (!failure.errors?.length) throw failure;
    throw new Error(`${entry} cannot be bundled\n${failure.errors.map(explain).join("\n")}`);
  });
  for (const warning of warnings) console.error(`warning: ${explain(warning)}`);

  const [code = "", map = ""] = [".js", ".map"].map((end) => outputFiles.find((file) => file.path.endsWith(end))?.text);
  const positions = decode(code, new SourceMap(JSON.parse(map)));
  return { code: `${code}\nfunction agentyardPositions() { return ${JSON.stringify(positions)}; }\n`, positions };
}

/** @param {import("esbuild").Message} message */
function explain({ text, location, notes }) {
  // esbuild's notes suggest options of its own, which the author cannot set.
  const builtIn = notes.some((note) => note.text.includes("built into node")) ? ", which is built into node" : "";
  return advise(`${location ? `${location.file}:${location.line}: ` : ""}${text}${builtIn}`);
}

/**
 * @param {string} code
 * @param {SourceMap} map
 * @returns {import("../positions.mjs").Positions}
 */
function decode(code, map) {
  const files = new Map(map.payload.sources.map((file, index) => [file, index]));
  let rows = "\n";
  for (const [line, text] of code.split("\n").entries()) {
    let [spans, previous] = ["", ""];
    for (const { index: column } of text.matchAll(/\w+/g)) {
      const entry = map.findEntry(line, column);
      if (!("originalSource" in entry) || entry.generatedLine !== line) continue;
      const source = `${files.get(entry.originalSource)},${entry.originalLine + 1}`;
      if (source !== previous) spans += ` ${column + 1},${source}`;
      previous = source;
    }
    if (spans) rows += `${line + 1}${spans}\n`;
  }
  return { files: [...files.keys()], rows };
}
