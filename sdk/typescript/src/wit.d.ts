// The `agent` world as ComponentizeJS presents it. The comments in wit/ say what each import does.

declare module "agentyard:agent/model@0.1.0" {
  export type Content = { tag: "text" | "url" | "data"; val: string } | { tag: "raw"; val: Uint8Array };
  export type Ending = "reply" | "completed" | "input-required" | "auth-required" | "rejected" | "failed";

  export interface Part {
    content: Content;
    mediaType?: string;
    filename?: string;
    metadata?: string;
  }

  export interface Message {
    id: string;
    role: "user" | "agent";
    parts: Part[];
    details?: string;
  }

  export interface Artifact {
    id?: string;
    name?: string;
    parts: Part[];
    details?: string;
  }

  export interface Outcome {
    ending: Ending;
    message: Part[];
    details?: string;
    artifacts: Artifact[];
  }
}

declare module "agentyard:agent/task@0.1.0" {
  import type { Artifact, Message, Part } from "agentyard:agent/model@0.1.0";

  export function info(): string;
  export function history(): Message[];
  export function read(id: string): string;
  export function progress(parts: Part[], details?: string): void;
  export function publish(artifact: Artifact, append: boolean, last: boolean): string;
}

declare module "agentyard:agent/config@0.1.0" {
  export function get(key: string): string | undefined;
}

declare module "agentyard:agent/log@0.1.0" {
  export type Level = "debug" | "info" | "warn" | "error";

  export function write(level: Level, text: string): void;
}

declare module "agentyard:agent/state@0.1.0" {
  export type Scope = "task" | "context" | "agent";

  export function get(scope: Scope, key: string): Uint8Array | undefined;
  export function set(scope: Scope, key: string, value?: Uint8Array): void;
  export function swap(scope: Scope, key: string, expected?: Uint8Array, value?: Uint8Array): boolean;
  export function keys(scope: Scope, prefix: string, after?: string): string[];
}

declare module "agentyard:agent/calls@0.1.0" {
  export interface Call extends Disposable {
    read(): Uint8Array | undefined;
  }

  export function wait(pending: Call[], timeoutMs?: number): number | undefined;
}

declare module "agentyard:agent/http@0.1.0" {
  import type { Call } from "agentyard:agent/calls@0.1.0";

  export interface Head {
    status: number;
    headers: [string, string][];
  }

  export function send(request: { method: string; url: string; headers: [string, string][]; body: Uint8Array }): Call;
  export function response(pending: Call): Head;
}

declare module "agentyard:agent/peers@0.1.0" {
  import type { Call } from "agentyard:agent/calls@0.1.0";
  import type { Artifact, Part } from "agentyard:agent/model@0.1.0";

  export interface Update {
    peer: string;
    taskId: string;
    contextId: string;
    state: string;
    message: Part[];
    artifacts: Artifact[];
    last: boolean;
  }

  export function find(skill?: string): Call;
  export function send(parts: Part[], options: string): Call;
  export function cancel(peer: string, taskId: string): Call;
  export function next(pending: Call): Update | undefined;
}

declare module "agentyard:agent/llm@0.1.0" {
  import type { Call } from "agentyard:agent/calls@0.1.0";

  export function chat(request: string): Call;
}

declare module "agentyard:agent/tools@0.1.0" {
  import type { Call } from "agentyard:agent/calls@0.1.0";

  export function list(): Call;
  export function invoke(name: string, args: string): Call;
}
