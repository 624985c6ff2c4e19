// Drives a host with the official JavaScript client. Usage: node javascript.mjs HOST_URL [JSONRPC|HTTP+JSON]

import assert from "node:assert/strict";
import { createPublicKey, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { ListTasksRequest, Part, SendMessageRequest, TaskState, verifyAgentCardSignature } from "@a2a-js/sdk";
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from "@a2a-js/sdk/client";
import { TaskNotFoundError } from "@a2a-js/sdk/errors";

const [host, binding = "JSONRPC"] = process.argv.slice(2);
const Transport = { JSONRPC: JsonRpcTransportFactory, "HTTP+JSON": RestTransportFactory }[binding];

// The SDK prints every signature entry that it passes over.
console.debug = () => {};

// Without the final slash, the SDK drops the agent's name when it looks for the card.
const url = (agent) => new URL(`/agents/${agent}/`, host).href;
const connect = (agent) => new ClientFactory({ transports: [new Transport()] }).createFromUrl(url(agent));

function request(parts, { taskId, ...configuration } = {}) {
  const message = { messageId: randomUUID(), role: "ROLE_USER", parts, taskId };
  return SendMessageRequest.fromJSON({ message, configuration });
}

/** Reads a stream to its end. Returns its task's id, its last status and its artifacts' contents. */
async function read(stream) {
  const events = [];
  for await (const { payload } of stream) events.push(payload.value);
  const artifacts = events.flatMap((event) => event.artifacts ?? event.artifact ?? []);
  const contents = artifacts.flatMap((artifact) => artifact.parts).map((part) => part.content.value);
  return { id: events[0].id, status: events.at(-1).status, contents };
}

/** Returns the verifier that the host's cards passed. */
async function checkSignatures() {
  const { keys } = await (await fetch(new URL("/.well-known/jwks.json", host))).json();
  const verify = verifyAgentCardSignature(async (kid) =>
    createPublicKey({ key: keys.find((key) => key.kid === kid), format: "jwk" }),
  );
  for (const [agent, headers] of [["ordering"], ["toolbox"], ["toolbox", { "X-Forwarded-For": "203.0.113.7" }]]) {
    const fetchImpl = (target, init) => fetch(target, { headers: { ...init.headers, ...headers } });
    const card = await new DefaultAgentCardResolver({ fetchImpl }).resolve(url(agent));
    assert.equal(Boolean(card.securitySchemes?.bearer), Boolean(headers));
    await verify(card);
    await assert.rejects(verify({ ...card, description: "Tampered." }), /No valid signatures/);
  }
  return verify;
}

async function checkEcho(echo) {
  const parts = [
    { text: "héllo ☕" },
    { raw: "AP/+", filename: "a.bin", mediaType: "application/octet-stream" },
    { data: { count: 3, tags: ["a", null] } },
  ];
  const task = await echo.sendMessage(request(parts));
  assert.equal(task.status.state, TaskState.TASK_STATE_COMPLETED);
  assert.deepEqual(task.artifacts[0].parts.map(Part.toJSON), parts);
  const stored = await echo.getTask({ id: task.id });
  assert.deepEqual([stored.status, stored.artifacts], [task.status, task.artifacts]);
  const page = await echo.listTasks(ListTasksRequest.fromJSON({ contextId: task.contextId }));
  assert.deepEqual([page.tasks.map(({ id }) => id), page.totalSize], [[task.id], 1]);

  // The task has finished, so the hook is never called.
  const hook = "https://example.com/hook";
  const created = await echo.createTaskPushNotificationConfig({ taskId: task.id, url: hook });
  assert.deepEqual([created.taskId, created.url], [task.id, hook]);
  const name = { taskId: task.id, id: created.id };
  assert.deepEqual(await echo.getTaskPushNotificationConfig(name), created);
  await echo.deleteTaskPushNotificationConfig(name);
  assert.deepEqual((await echo.listTaskPushNotificationConfig({ taskId: task.id })).configs, []);

  await assert.rejects(echo.getTask({ id: randomUUID() }), TaskNotFoundError);
}

async function checkOrdering(ordering) {
  const asked = await read(ordering.sendMessageStream(request([{ text: "blue mugs" }])));
  assert.equal(asked.status.state, TaskState.TASK_STATE_INPUT_REQUIRED);
  assert.match(asked.status.message.parts[0].content.value, /quantity of blue mugs/);
  const done = await read(ordering.sendMessageStream(request([{ text: "3" }], { taskId: asked.id })));
  assert.equal(done.status.state, TaskState.TASK_STATE_COMPLETED);
  assert.deepEqual(done.contents, [{ orderId: `order-${asked.id}`, item: "blue mugs", quantity: 3 }]);
}

async function checkProbe(probe) {
  const start = (step) => probe.sendMessage(request([{ data: { steps: [step] } }], { returnImmediately: true }));
  const chunks = Array.from({ length: 20 }, (_, number) => String(number));
  const streaming = await start({ do: "chunks", count: chunks.length, delay_ms: 100 });
  await sleep(300); // Some chunks then come in the snapshot, and the rest as updates.
  const done = await read(probe.resubscribeTask({ id: streaming.id }));
  assert.equal(done.status.state, TaskState.TASK_STATE_COMPLETED);
  assert.deepEqual(done.contents, chunks);

  const sleeping = await start({ do: "sleep", ms: 60_000 });
  assert.equal((await probe.cancelTask({ id: sleeping.id })).status.state, TaskState.TASK_STATE_CANCELED);
}

const verify = await checkSignatures();
await checkEcho(await connect("echo"));
await checkOrdering(await connect("ordering"));
await checkProbe(await connect("probe"));
const extended = await (await connect("toolbox")).getAgentCard(undefined, verify);
const skills = extended.skills.map(({ id }) => id);
assert.deepEqual(skills, ["tools", "hidden"]);
console.log("ok");
