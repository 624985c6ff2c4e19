import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

/**
 * The folder of a package that the project installed.
 * @param {string} name
 */
function findPackage(name) {
  const folders = createRequire(import.meta.url).resolve.paths(name) ?? [];
  const found = folders.map((folder) => join(folder, name)).find((folder) => existsSync(folder));
  if (!found) throw new Error(`${name} is not installed: add it to devDependencies and run npm install`);
  return found;
}

/**
 * Runs a package's command with this Node, which needs no shell on any platform.
 * @param {string} name
 * @param {string} command
 * @param {string[]} args
 */
export function runTool(name, command, args) {
  const folder = findPackage(name);
  const { bin } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const run = spawnSync(process.execPath, [join(folder, bin[command]), ...args], {
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (run.error) throw run.error;
  if (run.signal) throw new Error(`${command} was ended by ${run.signal}`);
  return { ok: run.status === 0, printed: (run.stdout + run.stderr).trim() };
}
