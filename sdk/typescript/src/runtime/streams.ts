// The parts of the Streams and Encoding standards that the engine lacks and streaming clients rely on.

async function* values<T>(this: ReadableStream<T>, { preventCancel = false } = {}): AsyncGenerator<T, undefined> {
  const reader = this.getReader();
  let leftEarly = false;
  try {
    for (let step = await reader.read(); !step.done; step = await reader.read()) {
      leftEarly = true;
      yield step.value;
      leftEarly = false;
    }
  } finally {
    if (leftEarly && !preventCancel) await reader.cancel();
    reader.releaseLock();
  }
}

class DecoderStream {
  readonly encoding: string;
  readonly readable: ReadableStream<string>;
  readonly writable: WritableStream<Uint8Array>;

  constructor(label?: string, options?: TextDecoderOptions) {
    const decoder = new TextDecoder(label, options);
    const { readable, writable } = new TransformStream<Uint8Array, string>({
      transform: (bytes, output) => enqueueSome(output, decoder.decode(bytes, { stream: true })),
      flush: (output) => enqueueSome(output, decoder.decode()),
    });
    this.encoding = decoder.encoding;
    this.readable = readable;
    this.writable = writable;
  }
}

class EncoderStream {
  readonly encoding = "utf-8";
  readonly readable: ReadableStream<Uint8Array>;
  readonly writable: WritableStream<string>;

  constructor() {
    const encoder = new TextEncoder();
    // A chunk may end between the halves of a surrogate pair.
    let held = "";
    const { readable, writable } = new TransformStream<string, Uint8Array>({
      transform(chunk, output) {
        const text = held + chunk;
        held = /[\ud800-\udbff]$/.exec(text)?.[0] ?? "";
        enqueueSome(output, encoder.encode(text.slice(0, text.length - held.length)));
      },
      flush: (output) => enqueueSome(output, encoder.encode(held)),
    });
    this.readable = readable;
    this.writable = writable;
  }
}

function enqueueSome<T extends { length: number }>(output: TransformStreamDefaultController<T>, chunk: T): void {
  if (chunk.length > 0) output.enqueue(chunk);
}

function supply(owner: object, name: PropertyKey, value: unknown): void {
  if (!(name in owner)) Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

supply(ReadableStream.prototype, "values", values);
supply(ReadableStream.prototype, Symbol.asyncIterator, values);
supply(globalThis, "TextDecoderStream", DecoderStream);
supply(globalThis, "TextEncoderStream", EncoderStream);
