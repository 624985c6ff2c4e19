import * as host from "agentyard:agent/task@0.1.0";
import { Artifact, type ArtifactOptions, wireArtifact } from "./artifact.ts";
import { type Metadata, optionalJson } from "./encoding.ts";
import { callHost } from "./host.ts";
import { type Details, Message } from "./message.ts";
import { type Content, wireParts } from "./part.ts";

/** As the host authenticated it. If other agents passed the call on, this is the original caller. */
export interface Caller {
  /** Anonymous callers all share one id. */
  id: string;
  anonymous: boolean;
  scopes: string[];
  /** Those of the caller's token, if it had one. */
  claims: Metadata | null;
  /** The agents that passed the call on, in order. */
  via: string[];
}

export interface Info {
  taskId: string;
  contextId: string;
  /** Counts from 1. */
  turn: number;
  caller: Caller;
  /** The W3C trace id of this turn. */
  traceId: string;
  /** When the turn times out, in RFC 3339. */
  deadline: string;
  acceptedOutputModes: string[];
  /** The agent's extensions that the caller activated. */
  extensions: string[];
  /** The request's metadata. */
  metadata: Metadata | null;
}

export function info(): Info {
  return JSON.parse(callHost("task", host.info));
}

/** The earlier messages of this task, oldest first. */
export function history(): Message[] {
  return callHost("task", host.history).map((message) => new Message(message));
}

/** This task, or one that the current message refers to, as an A2A Task. */
export function read(id: string): Record<string, unknown> {
  return JSON.parse(callHost("task", () => host.read(id)));
}

/** Tells the caller that work goes on. */
export function progress(content: Content = "", details?: Details): void {
  callHost("task", () => host.progress(wireParts(content), optionalJson(details)));
}

/** Adds a whole artifact now, and returns its id. */
export function publish(artifact: Artifact | Content): string {
  return callHost("task", () => host.publish(wireArtifact(artifact), false, true));
}

/** One artifact, sent in chunks as they are made. */
export class Stream {
  readonly #options: ArtifactOptions | undefined;
  #id: string | undefined;

  constructor(options?: ArtifactOptions) {
    this.#options = options;
  }

  /** Skips an empty string, which models often send. */
  send(content: Content): void {
    if (content !== "") this.#publish(content, false);
  }

  /** Sends the last chunk, marked as such. */
  finish(content: Content): void {
    this.#publish(content === "" ? [""] : content, true);
  }

  #publish(content: Content, last: boolean): void {
    const append = this.#id !== undefined;
    const chunk = new Artifact(content, append ? { id: this.#id } : this.#options);
    this.#id = callHost("task", () => host.publish(chunk.wire, append, last));
  }
}
