// The host's small, blocking HTTP client. Unlike `fetch`, its errors say why a request failed.

import * as host from "agentyard:agent/http@0.1.0";
import * as calls from "./calls.ts";
import { toBytes, toJson, toText } from "./encoding.ts";
import { callHost } from "./host.ts";

export { wait } from "./calls.ts";

export interface Options {
  method?: string;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
  /** Sent in place of `body`, as `application/json` unless `headers` gives another type. */
  json?: unknown;
}

export function get(url: string, options?: Options): Call {
  return send(url, { ...options, method: "GET" });
}

export function post(url: string, options?: Options): Call {
  return send(url, { ...options, method: "POST" });
}

/** Sends a request and waits for the status and headers. */
export function send(url: string, options?: Options): Call {
  const call = start(url, options);
  call.head();
  return call;
}

/** Sends a request and returns at once, so that several can be under way. */
export function start(url: string, { method = "GET", headers = {}, body = "", json }: Options = {}): Call {
  const request = { method, url, headers: Object.entries(headers), body: toBytes(body) };
  if (json !== undefined) {
    request.body = toBytes(toJson(json));
    const typed = request.headers.some(([name]) => name.toLowerCase() === "content-type");
    if (!typed) request.headers.push(["content-type", "application/json"]);
  }
  return new Call(callHost("http", () => host.send(request)));
}

/** A request and its response. Each member waits for as much of the response as it needs. */
class Call extends calls.Call {
  #head: host.Head | undefined;
  #ended = false;

  /** Header names are in lower case. */
  head(): host.Head {
    this.#head ??= this.use(host.response);
    return this.#head;
  }

  get status(): number {
    return this.head().status;
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300;
  }

  header(name: string): string | undefined {
    return this.head().headers.find(([key]) => key === name.toLowerCase())?.[1];
  }

  /** The next chunk of the body, or undefined at its end. */
  read(): Uint8Array | undefined {
    if (this.#ended) return undefined;
    this.head();
    const chunk = this.use((handle) => handle.read());
    if (chunk === undefined) {
      this.#ended = true;
      this.close();
    }
    return chunk;
  }

  *[Symbol.iterator](): Generator<Uint8Array, void> {
    for (let chunk = this.read(); chunk; chunk = this.read()) yield chunk;
  }

  /** The rest of the body. */
  bytes(): Uint8Array {
    const chunks = [...this];
    const body = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
    let offset = 0;
    for (const chunk of chunks) {
      body.set(chunk, offset);
      offset += chunk.length;
    }
    return body;
  }

  text(): string {
    return toText(this.bytes());
  }

  json<T>(): T {
    return JSON.parse(this.text());
  }

  /** The same as `close`. */
  cancel(): void {
    this.close();
  }
}

export type { Call };
