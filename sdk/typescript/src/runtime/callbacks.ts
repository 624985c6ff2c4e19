// The engine traps when a timer or a microtask throws. Wrapping their callbacks fails the turn properly instead.

import { requireTurn } from "../host.ts";

let uncaught = (error: unknown): void => console.error(error);

export function onUncaught(listener: (error: unknown) => void): void {
  uncaught = listener;
}

function caught(callback: (...args: unknown[]) => unknown) {
  return (...args: unknown[]) => {
    try {
      const result = callback(...args);
      if (result instanceof Promise) result.catch((error) => uncaught(error));
    } catch (error) {
      uncaught(error);
    }
  };
}

for (const name of ["setTimeout", "setInterval", "queueMicrotask"] as const) {
  const schedule = globalThis[name] as (...args: unknown[]) => unknown;
  Reflect.set(globalThis, name, (callback: () => unknown, ...rest: unknown[]) => {
    if (name !== "queueMicrotask") requireTurn(name);
    return schedule(caught(callback), ...rest);
  });
}
