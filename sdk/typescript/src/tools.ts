// Tools on MCP servers, as the grant's [[tools]] name them.

import * as host from "agentyard:agent/tools@0.1.0";
import { answer, Pending, readJson } from "./calls.ts";
import { string, toJson } from "./encoding.ts";
import { callHost } from "./host.ts";
import type * as llm from "./llm.ts";

export interface Tool {
  name: string;
  description?: string;
  /** A JSON Schema of the arguments. */
  inputSchema: object;
}

export interface Result {
  /** MCP's content blocks. */
  content: { type: string; text?: string; [field: string]: unknown }[];
  /** The text blocks, one to a line. */
  text: string;
  structuredContent?: unknown;
  /** The tool ran, and reports a failure of its own. */
  isError: boolean;
}

export function list(): Tool[] {
  return answer(callHost("tools", host.list));
}

/** The `tools` of a chat request: these, or by default all that are granted. */
export function forModel(tools: readonly Tool[] = list()): llm.Tool[] {
  return tools.map(({ name, description, inputSchema }) => ({
    type: "function",
    function: { name, description: description ?? "", parameters: inputSchema },
  }));
}

/** Calls a tool and waits for its result. */
export function invoke(name: string, args?: object): Result {
  return start(name, args).result();
}

/** Calls a tool and returns at once, so that several can be under way. */
export function start(name: string, args: object = {}): Pending<Result> {
  const call = callHost("tools", () => host.invoke(string(name, "A tool's name"), toJson(args)));
  return new Pending<Result>(call, (handle) => {
    const result = readJson<Partial<Result>>(handle);
    const content = result.content ?? [];
    const text = content.flatMap((block) => block.text ?? []).join("\n");
    return { done: true, value: { ...result, content, text, isError: result.isError === true } };
  });
}
