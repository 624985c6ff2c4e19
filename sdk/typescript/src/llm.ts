// Language models, as the grant's [llm] names them. Requests and messages have OpenAI's form.

import * as host from "agentyard:agent/llm@0.1.0";
import { Pending, readJson } from "./calls.ts";
import { toJson } from "./encoding.ts";
import { callHost } from "./host.ts";

export interface Message {
  role: "system" | "developer" | "user" | "assistant" | "tool";
  /** Images must be `data:` URLs. */
  content?: string | object[] | null;
  name?: string;
  tool_calls?: ToolCall[];
  tool_call_id?: string;
}

export interface ToolCall {
  id: string;
  type: "function";
  /** `arguments` is the model's own text, which may not be valid JSON. */
  function: { name: string; arguments: string };
}

export interface Tool {
  type: "function";
  function: { name: string; description?: string; parameters?: object; strict?: boolean };
}

export interface Request {
  messages: readonly Message[];
  /** By default, the first one granted. */
  model?: string;
  tools?: readonly Tool[];
  tool_choice?: "none" | "auto" | "required" | object;
  parallel_tool_calls?: boolean;
  response_format?: object;
  max_tokens?: number;
  temperature?: number;
  top_p?: number;
  stop?: string | string[];
  seed?: number;
  presence_penalty?: number;
  frequency_penalty?: number;
  reasoning_effort?: string;
}

export interface Completion {
  /** Can be added to `messages` as it is. */
  message: Message;
  text: string;
  toolCalls: ToolCall[];
  finishReason: string | null;
  tokens: number;
}

/** Its pieces are the answer's text as it streams. */
export type Chat = Pending<Completion, string>;

/** Starts a chat completion and returns at once. */
export function chat(request: Request): Chat {
  const json = toJson(request);
  const call = callHost("llm", () => host.chat(json));
  return new Pending<Completion, string>(call, (handle) => {
    const piece = readJson<{ text: string } | Omit<Completion, "text" | "toolCalls">>(handle);
    if (!("message" in piece)) return { value: piece.text };
    const { content, tool_calls } = piece.message;
    const text = typeof content === "string" ? content : "";
    return { done: true, value: { ...piece, text, toolCalls: tool_calls ?? [] } };
  });
}
