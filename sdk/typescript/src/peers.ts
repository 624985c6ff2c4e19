// Other agents, as the grant's [[peers]] name them.

import * as host from "agentyard:agent/peers@0.1.0";
import type { Skill } from "./agent.ts";
import { Artifact } from "./artifact.ts";
import { answer, milliseconds, Pending } from "./calls.ts";
import { type Metadata, optionalString, string, toJson } from "./encoding.ts";
import { callHost } from "./host.ts";
import { type Content, dataOf, Part, textOf, wireParts } from "./part.ts";

export interface Peer {
  name: string;
  description: string;
  skills: Skill[];
}

/** `skill` tries the peers that have it in the grant's order, and moves on only from one that did nothing. */
export type Options = ({ peer: string; skill?: never } | { skill: string; peer?: never }) & {
  /** Answers that task's question. */
  taskId?: string;
  contextId?: string;
  /** Within this task, sends with the same key and content are one message, so a retry repeats no work. */
  key?: string;
  /** Gives up with `outcome-unknown` after this long. The peer's task goes on. */
  timeoutMs?: number;
  metadata?: Metadata;
};

export type State = "working" | "completed" | "input-required" | "auth-required" | "rejected" | "failed" | "canceled";

/** News of a peer's task. */
class Update {
  readonly peer: string;
  /** Empty if the peer answered with a bare message. */
  readonly taskId: string;
  readonly contextId: string;
  readonly state: State;
  /** What the peer said with that state. May be empty. */
  readonly message: readonly Part[];
  /** In the result, all of the task's artifacts. Before that, the chunk that just came, if any. */
  readonly artifacts: readonly Artifact[];

  constructor(wire: host.Update) {
    this.peer = wire.peer;
    this.taskId = wire.taskId;
    this.contextId = wire.contextId;
    this.state = wire.state as State;
    this.message = wire.message.map((part) => new Part(part));
    this.artifacts = wire.artifacts.map(Artifact.fromWire);
  }

  /** The message's text parts, one to a line. */
  get text(): string {
    return textOf(this.message);
  }

  /** The value of the first data part of the artifacts, or else of the message. */
  get data(): unknown {
    return dataOf([...this.artifacts.flatMap((artifact) => artifact.parts), ...this.message]);
  }
}

export type { Update };

/** Its pieces are the updates before the last, which is its result. */
export type Delegation = Pending<Update, Update>;

/** The granted peers that can be reached: all, or those with this skill id or tag. */
export function find(skill?: string): Peer[] {
  return answer(callHost("peers", () => host.find(optionalString(skill, "A skill"))));
}

/** Sends a message, and waits until the peer's turn has ended. A task that failed is a `state`, not an error. */
export function send(content: Content, options: Options): Update {
  return start(content, options).result();
}

/** Sends a message and returns at once. With `stream`, there are updates to read before the result. */
export function start(content: Content, options: Options & { stream?: boolean }): Delegation {
  return follow(() =>
    host.send(wireParts(content), toJson({ ...options, timeoutMs: milliseconds(options.timeoutMs) })),
  );
}

/** Cancels a peer's task, and gives it as it then is. */
export function cancel(peer: string, taskId: string): Update {
  return follow(() => host.cancel(string(peer, "A peer's name"), string(taskId, "A task's id"))).result();
}

function follow(begin: () => ReturnType<typeof host.send>): Delegation {
  return new Pending(callHost("peers", begin), (handle) => {
    const wire = host.next(handle);
    if (!wire) throw new Error("The call ended without an answer");
    return { done: wire.last, value: new Update(wire) };
  });
}
