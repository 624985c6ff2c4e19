// Calls to agents, over A2A 1.0's JSON-RPC binding.

/** @import { Agent, Card, StreamEvent } from "./types.js" */

import { request } from "./http.js";

/** @typedef {{text: string, json: string, files: File[]}} Draft What the user wrote. `json` is valid, or empty. */

const VERSION = { "A2A-Version": "1.0" };

/** @type {(agent: Agent) => Promise<Card>} */
export const fetchCard = async (agent) => (await request(agent.path, { headers: VERSION })).json();

/** `TASK_STATE_INPUT_REQUIRED` as `input-required`, the admin API's spelling. @param {string} state */
export const stateName = (state) => state.replace("TASK_STATE_", "").toLowerCase().replaceAll("_", "-");

/** @param {Agent} agent @param {string} method @param {string} params As JSON. */
const call = (agent, method, params) =>
  request(agent.path, {
    method: "POST",
    headers: { ...VERSION, "Content-Type": "application/json" },
    body: `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}`,
  });

/** Keeps integers that a double would round, in browsers that can. @param {string} text */
function resultOf(text) {
  const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const revive = (_key, value, context) =>
    rawJSON && context && typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER
      ? rawJSON(context.source)
      : value;
  const { result, error } = JSON.parse(text, revive);
  if (error) throw new Error(error.message);
  return result;
}

/** @param {File} file @returns {Promise<string>} */
const base64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file.slice());
  });

/** Each part as JSON. The data goes as it was typed, so that its numbers are not rounded. @param {Draft} draft */
async function partsOf({ text, json, files }) {
  const parts = [];
  if (text) parts.push(JSON.stringify({ text }));
  if (json) parts.push(`{"data":${json}}`);
  for (const file of files) {
    const mediaType = file.type || "application/octet-stream";
    parts.push(JSON.stringify({ raw: await base64(file), filename: file.name, mediaType }));
  }
  return parts;
}

/** The data of each server-sent event. @param {NonNullable<Response["body"]>} body */
async function* eventsOf(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let line = "";
  /** @type {string[]} */
  let data = [];
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const [first, ...rest] = chunk.value.split("\n");
    line += first;
    for (const next of rest) {
      if (line.startsWith("data:")) data.push(line.slice(5));
      else if (!line.trim() && data.length) {
        yield data.join("\n");
        data = [];
      }
      line = next;
    }
  }
}

/**
 * @param {Agent} agent @param {Draft} draft @param {{taskId?: string, contextId?: string}} ids
 * @returns {AsyncGenerator<StreamEvent>}
 */
export async function* sendMessage(agent, draft, ids) {
  // `randomUUID` is missing from pages that are served over plain HTTP.
  const messageId = Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(16)).join("-");
  const head = JSON.stringify({ messageId, role: "ROLE_USER", ...ids }).slice(0, -1);
  const response = await call(agent, "SendStreamingMessage", `{"message":${head},"parts":[${await partsOf(draft)}]}}`);
  if (response.body && response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
    for await (const data of eventsOf(response.body)) yield resultOf(data);
  } else {
    yield resultOf(await response.text());
  }
}

/** @type {(agent: Agent, id: string) => Promise<import("./types.js").Task>} */
export const cancelTask = async (agent, id) =>
  resultOf(await (await call(agent, "CancelTask", JSON.stringify({ id }))).text());
