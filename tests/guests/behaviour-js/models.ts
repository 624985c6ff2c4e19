// Streams a chat completion through each of the usual client packages, unmodified.

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { streamText } from "ai";
import OpenAI from "openai";

const model = "test";
const apiKey = "unused";
const prompt = "Hello";

export async function* viaOpenai(baseURL: string) {
  const client = new OpenAI({ baseURL, apiKey, maxRetries: 0 });
  const messages = [{ role: "user" as const, content: prompt }];
  for await (const chunk of await client.chat.completions.create({ model, messages, stream: true })) {
    yield chunk.choices[0]?.delta.content ?? "";
  }
}

export async function* viaAi(baseURL: string) {
  const provider = createOpenAICompatible({ name: "test", baseURL, apiKey });
  // `textStream` would hide errors, and the task would complete with nothing.
  for await (const part of streamText({ model: provider(model), prompt, maxRetries: 0 }).fullStream) {
    if (part.type === "text-delta") yield part.text;
    if (part.type === "error") throw part.error;
  }
}
