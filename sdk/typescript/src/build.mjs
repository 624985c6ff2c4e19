// Builds the project in the current folder: node .agent/sdk/build.mjs OUTPUT.wasm

import { copyFileSync, existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { advise } from "./advice.mjs";
import { bundle } from "./build/bundle.mjs";
import { runTool } from "./build/tools.mjs";
import { BUNDLE, sourceFrames, toSource } from "./positions.mjs";

const SCRATCH = ".agent/build";

try {
  await build(process.argv[2]);
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}

/** @param {string | undefined} output */
async function build(output) {
  if (!output) throw new Error("usage: node .agent/sdk/build.mjs OUTPUT.wasm");
  const entry = ["agent.ts", "agent.js"].find((file) => existsSync(file));
  if (!entry) throw new Error("this folder has no agent.ts or agent.js");

  if (entry === "agent.ts") {
    console.log("Checking types");
    const { ok, printed } = runTool("typescript", "tsc", ["--project", ".", "--noEmit"]);
    if (!ok) throw new Error(`the types do not check\n${advise(printed)}`);
  }

  console.log(`Bundling ${entry}`);
  const { code, positions } = await bundle(entry);
  const [source, component] = [join(SCRATCH, BUNDLE), join(SCRATCH, "agent.wasm")];
  mkdirSync(SCRATCH, { recursive: true });
  writeFileSync(source, code);

  console.log("Making the component (the slow step)");
  const world = ["--wit", ".agent/wit", "--world-name", "agent", "--disable", "fetch-event"];
  const { ok, printed } = runTool("@bytecodealliance/jco", "jco", ["componentize", source, ...world, "-o", component]);
  if (!ok) throw new Error(`the agent did not load\n${advise(explain(printed, positions))}`);
  install(component, output);
}

/**
 * The exception that top-level code threw, with its stack; failing that, what jco printed, without its own stack.
 * @param {string} printed
 * @param {import("./positions.mjs").Positions} positions
 */
function explain(printed, positions) {
  const thrown = /top-level script\n\S+:\d+:\d+ (.*)/.exec(printed)?.[1];
  const frames = sourceFrames(printed, positions);
  if (thrown && printed.includes("\nStack:")) return [thrown, ...frames].join("\n");
  return toSource(printed.replace(/^\s+at .*\n?/gm, "").trim(), positions);
}

/**
 * Renames into place, so that a host that watches the folder never loads half a file.
 * @param {string} component
 * @param {string} output
 */
function install(component, output) {
  const partial = join(dirname(output), `.${basename(output)}.partial`);
  mkdirSync(dirname(output), { recursive: true });
  copyFileSync(component, partial);
  renameSync(partial, output);
}
