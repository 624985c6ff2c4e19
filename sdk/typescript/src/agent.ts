import type { Artifact } from "./artifact.ts";
import type { Metadata } from "./encoding.ts";
import type { Message } from "./message.ts";
import type { Outcome } from "./outcome.ts";
import type { Content } from "./part.ts";

/** Declares the agent. Make it the default export of `agent.ts` or `agent.js`. */
export function agent(definition: Agent): Agent {
  return definition;
}

export interface Agent extends Card {
  /** Handles one message. What a generator yields is streamed as chunks of one artifact. */
  handle(message: Message): Answer | Chunks | PromiseLike<Answer | Chunks>;
}

/** A string completes the task with that summary. Parts or an artifact complete it with that artifact. */
// biome-ignore lint/suspicious/noConfusingVoidType: a handler with no `return` is typed void
export type Answer = Outcome | Artifact | Content | undefined | void;

export type Chunks = Generator<Content, Answer, undefined> | AsyncIterable<Content, Answer, undefined>;

/** The agent's own part of its A2A Agent Card. */
export interface Card {
  name?: string;
  description: string;
  version?: string;
  provider?: { organization: string; url: string };
  documentationUrl?: string;
  iconUrl?: string;
  skills?: Skill[];
  /** Shown only in the authenticated extended card. */
  extendedSkills?: Skill[];
  /** The host refuses a part of any other media type. By default it accepts all. */
  defaultInputModes?: string[];
  defaultOutputModes?: string[];
  extensions?: { uri: string; description?: string; required?: boolean; params?: Metadata }[];
  /** Whether `handle` may end with `reply`. */
  mayReply?: boolean;
  asks?: Ask[];
}

export interface Skill {
  id: string;
  name: string;
  description: string;
  tags?: string[];
  examples?: string[];
  inputModes?: string[];
  outputModes?: string[];
}

/** A permission that the agent would like. The host does not serve it without a `required` one. */
export type Ask = { why: string; required?: boolean } & (
  | { kind: "http"; url: string; methods?: string[] }
  | { kind: "config"; key: string }
  | { kind: "state"; scope: "task" | "context" | "agent" }
  | { kind: "peer" | "tool"; name: string }
  | { kind: "llm" }
);
