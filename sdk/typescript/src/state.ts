import * as host from "agentyard:agent/state@0.1.0";
import { toBytes, toJson, toText } from "./encoding.ts";
import { callHost } from "./host.ts";

/** Durable values, kept as JSON. A write stays even if the turn then fails. */
class Store {
  readonly #scope: host.Scope;

  constructor(scope: host.Scope) {
    this.#scope = scope;
  }

  get<T>(key: string): T | undefined {
    return decode(this.getBytes(key));
  }

  set(key: string, value: unknown): void {
    this.setBytes(key, encode(value));
  }

  delete(key: string): void {
    this.setBytes(key, undefined);
  }

  /**
   * Stores what `change` makes of the current value, and returns it. If another turn wrote in between, `change`
   * runs again on the newer value, so no update is lost. `change` must be synchronous; if it throws, nothing is written.
   */
  update<T>(key: string, change: (current: T | undefined) => T): T {
    for (;;) {
      const seen = this.getBytes(key);
      const value = change(decode(seen));
      if (this.swapBytes(key, seen, encode(value))) return value;
    }
  }

  /** Every key that starts with `prefix`, in byte order. */
  keys(prefix = ""): string[] {
    const keys: string[] = [];
    for (;;) {
      const page = callHost("state", () => host.keys(this.#scope, prefix, keys.at(-1)));
      if (page.length === 0) return keys;
      keys.push(...page);
    }
  }

  getBytes(key: string): Uint8Array | undefined {
    return callHost("state", () => host.get(this.#scope, key));
  }

  /** Undefined removes the key. */
  setBytes(key: string, value: Uint8Array | undefined): void {
    callHost("state", () => host.set(this.#scope, key, value && toBytes(value)));
  }

  /** Writes only if the key holds `expected` (undefined: is absent), and returns whether it did. */
  swapBytes(key: string, expected: Uint8Array | undefined, value: Uint8Array | undefined): boolean {
    return callHost("state", () => host.swap(this.#scope, key, expected && toBytes(expected), value && toBytes(value)));
  }
}

function encode(value: unknown): Uint8Array {
  return toBytes(toJson(value));
}

function decode<T>(bytes: Uint8Array | undefined): T | undefined {
  return bytes && JSON.parse(toText(bytes));
}

export type { Store };

/** Shared by the turns of this task. */
export const task = new Store("task");

/** Shared by this caller's tasks in this context. */
export const context = new Store("context");

/** Shared by every task of this agent, whoever called. Off unless granted. */
export const agent = new Store("agent");
