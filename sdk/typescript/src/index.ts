/// <reference path="./wit.d.ts" />

export { type Agent, type Answer, type Ask, agent, type Card, type Skill } from "./agent.ts";
export { Artifact, type ArtifactOptions } from "./artifact.ts";
export { type Call, type Pending, wait } from "./calls.ts";
export * as config from "./config.ts";
export { HostError } from "./host.ts";
export * as http from "./http.ts";
export * as llm from "./llm.ts";
export * as log from "./log.ts";
export { type Details, Message } from "./message.ts";
export { authRequired, completed, failed, inputRequired, Outcome, rejected, reply } from "./outcome.ts";
export { type Content, Part, type PartOptions } from "./part.ts";
export * as peers from "./peers.ts";
export * as state from "./state.ts";
export * as task from "./task.ts";
export * as tools from "./tools.ts";
