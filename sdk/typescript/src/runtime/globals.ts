// Adjusts the engine's globals. The bundle runs this before any of the agent's code.

import { requireTurn } from "../host.ts";
import "./bindings.ts";
import "./callbacks.ts";
import { report } from "./errors.ts";
import "./streams.ts";

// A random value made at build time would be the same in every turn.
for (const [owner, label, name] of [
  [Math, "Math", "random"],
  [crypto, "crypto", "getRandomValues"],
  [crypto, "crypto", "randomUUID"],
] as const) {
  const native = Reflect.get(owner, name).bind(owner);
  const what = `${label}.${name}`;
  Reflect.set(owner, name, (...args: unknown[]) => {
    requireTurn(what);
    return native(...args);
  });
}

// The engine would print an error with positions in the bundle.
for (const level of ["debug", "log", "info", "warn", "error"] as const) {
  // The engine sends `debug` to stderr, which the host logs as a warning.
  const native = console[level === "debug" ? "log" : level].bind(console);
  console[level] = (...values) => native(...values.map((value) => (value instanceof Error ? report(value) : value)));
}

const nativeFetch = fetch;

globalThis.fetch = (...args) => {
  requireTurn("fetch");
  // The engine's network errors have no stack.
  const site = new Error();
  return nativeFetch(...args).catch((error) => {
    if (error instanceof Error && !error.stack) error.stack = site.stack;
    throw error;
  });
};
