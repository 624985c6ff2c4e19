// Mends how ComponentizeJS 0.23 passes bytes and strings. Its bindings live in a global of their own, which their
// functions' constructor reaches. Check the names used here when raising its version.

import { write } from "agentyard:agent/log@0.1.0";

type Realloc = (pointer: number, oldSize: number, align: number, size: number) => number;

function inBindings(name: string) {
  return write.constructor(`return typeof ${name} === "undefined" ? undefined : ${name}`)();
}

const bindings = inBindings("globalThis");

// Bytes from the host would fail `instanceof Uint8Array`.
bindings.Uint8Array = Uint8Array;

// It measures each string in a JavaScript loop, so a few megabytes of text would use up a turn's fuel.
const encoder = new TextEncoder();
bindings._utf8AllocateAndEncode = (text: string, realloc: Realloc, memory: { buffer: ArrayBuffer }) => {
  if (typeof text !== "string") throw new TypeError(`Expected a string, not ${typeof text}`);
  if (text === "") return { ptr: 1, len: 0 };
  const bytes = encoder.encode(text);
  const ptr = realloc(0, 0, 1, bytes.length);
  new Uint8Array(memory.buffer, ptr, bytes.length).set(bytes);
  return { ptr, len: bytes.length };
};

// It drops a U+FEFF at the start of a string.
const exact = new TextDecoder("utf-8", { ignoreBOM: true });
const decoder: TextDecoder | undefined = inBindings("TEXT_DECODER_UTF8");
if (decoder) decoder.decode = exact.decode.bind(exact);
