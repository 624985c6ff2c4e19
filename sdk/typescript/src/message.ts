import type * as wit from "agentyard:agent/model@0.1.0";
import type { Metadata } from "./encoding.ts";
import { dataOf, Part, textOf } from "./part.ts";

/** A message's other A2A fields. */
export interface Details {
  metadata?: Metadata;
  extensions?: string[];
  referenceTaskIds?: string[];
}

export class Message {
  readonly id: string;
  readonly role: "user" | "agent";
  /** Never empty. */
  readonly parts: readonly Part[];
  readonly #details: string | undefined;

  constructor(wire: wit.Message) {
    this.id = wire.id;
    this.role = wire.role;
    this.parts = wire.parts.map((part) => new Part(part));
    this.#details = wire.details;
  }

  /** The text parts, one to a line. Google ADK adds context parts and marks the user's own, which then win. */
  get text(): string {
    const marked = this.parts.filter((part) => part.metadata.is_user_input === true);
    return textOf(marked.length > 0 ? marked : this.parts);
  }

  /** The value of the first data part, or undefined if there is none. */
  get data(): unknown {
    return dataOf(this.parts);
  }

  get details(): Details {
    return JSON.parse(this.#details ?? "{}");
  }
}
