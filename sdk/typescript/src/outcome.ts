import type * as wit from "agentyard:agent/model@0.1.0";
import { type Artifact, wireArtifact } from "./artifact.ts";
import { toJson } from "./encoding.ts";
import type { Details } from "./message.ts";
import { type Content, wireParts } from "./part.ts";

/** How a turn ends, what the agent says, and the artifacts that it adds. */
export class Outcome {
  /** The outcome as it crosses to the host. */
  readonly wire: wit.Outcome;

  constructor(wire: wit.Outcome) {
    this.wire = wire;
  }

  /** The same outcome, with these fields on its message. */
  withDetails(details: Details): Outcome {
    return new Outcome({ ...this.wire, details: toJson(details) });
  }
}

function ending(ending: wit.Ending) {
  return (message: Content, ...artifacts: (Artifact | Content)[]): Outcome =>
    new Outcome({ ending, message: wireParts(message), artifacts: artifacts.map(wireArtifact) });
}

/** Finishes the task. Some clients show only the message, so put the gist of the result in it. */
export const completed = ending("completed");

/** Answers with a bare message and no task. Needs `mayReply` in the card. */
export const reply = ending("reply");

/** Pauses the task with a question. The answer arrives in a new turn, in a fresh instance. */
export const inputRequired = ending("input-required");

/** Pauses the task until the caller has obtained authorization and sends another message. */
export const authRequired = ending("auth-required");

/** Declines the task. */
export const rejected = ending("rejected");

export const failed = ending("failed");
