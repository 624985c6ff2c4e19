import type * as wit from "agentyard:agent/model@0.1.0";
import { type Metadata, optionalJson, optionalString, string, toBytes, toJson } from "./encoding.ts";

/** One or more parts. A string stands for a text part. */
export type Content = string | Part | readonly (string | Part)[];

export interface PartOptions {
  mediaType?: string;
  filename?: string;
  metadata?: Metadata;
}

/** One piece of a message or an artifact. It never changes, so one that is passed on arrives exactly as it came. */
export class Part {
  /** The part as it crosses to the host. */
  readonly wire: wit.Part;

  constructor(wire: wit.Part) {
    this.wire = wire;
  }

  static text(text: string, options?: PartOptions): Part {
    return make({ tag: "text", val: string(text, "A part's text") }, options);
  }

  /** Any JSON value. A bigint is written with all of its digits. */
  static data(value: unknown, options?: PartOptions): Part {
    return make({ tag: "data", val: toJson(value) }, options);
  }

  static file(bytes: Uint8Array | string, options?: PartOptions): Part {
    return make({ tag: "raw", val: toBytes(bytes) }, options);
  }

  /** Where a file is. The host never fetches it. */
  static link(url: string, options?: PartOptions): Part {
    return make({ tag: "url", val: string(url, "A part's URL") }, options);
  }

  get text(): string | undefined {
    return this.#string("text");
  }

  /** A fresh copy of a data part's value. Integers beyond 2^53 are rounded; `json` has their digits. */
  get data(): unknown {
    const { json } = this;
    return json === undefined ? undefined : JSON.parse(json);
  }

  /** A data part's JSON text, as it was written. */
  get json(): string | undefined {
    return this.#string("data");
  }

  get bytes(): Uint8Array | undefined {
    const { content } = this.wire;
    return content.tag === "raw" ? content.val : undefined;
  }

  get url(): string | undefined {
    return this.#string("url");
  }

  get mediaType(): string | undefined {
    return this.wire.mediaType;
  }

  get filename(): string | undefined {
    return this.wire.filename;
  }

  get metadata(): Metadata {
    return JSON.parse(this.wire.metadata ?? "{}");
  }

  #string(tag: "text" | "url" | "data"): string | undefined {
    const { content } = this.wire;
    return content.tag === tag ? content.val : undefined;
  }
}

function make(content: wit.Content, { mediaType, filename, metadata }: PartOptions = {}): Part {
  return new Part({
    content,
    mediaType: optionalString(mediaType, "mediaType"),
    filename: optionalString(filename, "filename"),
    metadata: optionalJson(metadata),
  });
}

export function textOf(parts: readonly Part[]): string {
  return parts.flatMap((part) => part.text ?? []).join("\n");
}

export function dataOf(parts: readonly Part[]): unknown {
  return parts.find((part) => part.json !== undefined)?.data;
}

/** The empty string gives no parts, so that it can mean "nothing to say". */
export function wireParts(content: Content): wit.Part[] {
  if (content === "") return [];
  return Array.isArray(content) ? content.map(wirePart) : [wirePart(content)];
}

function wirePart(part: unknown): wit.Part {
  if (part instanceof Part) return part.wire;
  if (typeof part === "string") return Part.text(part).wire;
  throw new TypeError(`Expected a string or a Part, not ${typeof part}. Wrap a JSON value in Part.data().`);
}
