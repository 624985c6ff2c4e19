// The peer: an in-memory echo server on the official JavaScript SDK, in one process on Express.

import { TaskState } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import express from "express";

const echo = {
  // One event with the finished task: the least work that the SDK can be given.
  async execute({ taskId, contextId, userMessage }, bus) {
    const status = { state: TaskState.TASK_STATE_COMPLETED, timestamp: new Date().toISOString() };
    const artifacts = [{ artifactId: "echo", parts: userMessage.parts }];
    bus.publish(AgentEvent.task({ id: taskId, contextId, status, artifacts, history: [userMessage] }));
    bus.finished();
  },
  async cancelTask() {},
};

const card = {
  name: "Echo",
  capabilities: { extensions: [] },
  supportedInterfaces: [{ url: "http://127.0.0.1/", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
};
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), echo);
const app = express().disable("etag").disable("x-powered-by");
app.use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
const server = app.listen(0, "127.0.0.1", () => console.log(`serving at http://127.0.0.1:${server.address().port}`));
