// What requests, delegations, chats and tool calls share: they run in the host, so several can be under way.

import * as host from "agentyard:agent/calls@0.1.0";
import { toText } from "./encoding.ts";
import { callHost } from "./host.ts";

/** The host's handle of each call that is still open. Using one after dropping it would trap. */
const open = new Map<Call, host.Call>();

/** A call in flight. */
export abstract class Call {
  constructor(handle: host.Call) {
    open.set(this, handle);
  }

  /** Stops the call and frees its place among those under way. So does the end of the turn. A peer's task goes on. */
  close(): void {
    open.get(this)?.[Symbol.dispose]();
    open.delete(this);
  }

  protected use<T>(action: (handle: host.Call) => T): T {
    const handle = open.get(this);
    if (!handle) throw new Error("The call was closed");
    return callHost("calls", () => action(handle));
  }
}

/** The first of the calls to have news: a head, a piece, its end or an error. Undefined if the time runs out. */
export function wait<C extends Call>(pending: readonly C[], timeoutMs?: number): C | undefined {
  const handles: host.Call[] = [];
  for (const call of pending) {
    const handle = open.get(call);
    if (!handle) return call;
    handles.push(handle);
  }
  const position = callHost("wait", () => host.wait(handles, milliseconds(timeoutMs)));
  return position === undefined ? undefined : pending[position];
}

/** A timeout as the host takes it: a whole number of 32 bits. */
export function milliseconds(timeout: number | undefined): number | undefined {
  return timeout === undefined ? undefined : Math.ceil(Math.min(Math.max(timeout, 0), 2 ** 32 - 1));
}

/** A call that gives any number of pieces, and then a result. */
export class Pending<Result, Piece = never> extends Call {
  readonly #step: (handle: host.Call) => IteratorResult<Piece, Result>;
  #end: { result: Result } | { error: unknown } | undefined;

  constructor(handle: host.Call, step: (handle: host.Call) => IteratorResult<Piece, Result>) {
    super(handle);
    this.#step = step;
  }

  /** Waits for the next piece. Undefined means that the result has come. */
  read(): Piece | undefined {
    if (!this.#end) {
      try {
        const step = this.use(this.#step);
        if (!step.done) return step.value;
        this.#end = { result: step.value };
      } catch (error) {
        this.#end = { error };
      }
      this.close();
    }
    if ("error" in this.#end) throw this.#end.error;
    return undefined;
  }

  /** Waits for the result, and skips any pieces that were not read. */
  result(): Result {
    while (!(this.#end && "result" in this.#end)) this.read();
    return this.#end.result;
  }

  /** Yields the pieces and returns the result, so `yield*` gives both. */
  *[Symbol.iterator](): Generator<Piece, Result, undefined> {
    for (let piece = this.read(); piece !== undefined; piece = this.read()) yield piece;
    return this.result();
  }
}

/** The next piece of a call whose pieces are JSON. */
export function readJson<T>(handle: host.Call): T {
  const piece = handle.read();
  if (!piece) throw new Error("The call ended without an answer");
  return JSON.parse(toText(piece));
}

/** The answer of a call that has one piece. */
export function answer<T>(handle: host.Call): T {
  return new Pending(handle, () => ({ done: true, value: readJson<T>(handle) })).result();
}
