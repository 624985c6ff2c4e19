// The admin API.

/** @import { Options, Query } from "./http.js" */
/** @import * as T from "./types.js" */

import { request } from "./http.js";

/** Stands for the tenant of the operator's own agents and keys. */
export const OPERATOR = "-";

/** @param {string} method @param {string[]} segments @param {Options} [options] */
const send = (method, segments, options) =>
  request(`admin/${segments.map(encodeURIComponent).join("/")}`, { ...options, method });

/** @type {(...args: Parameters<typeof send>) => Promise<any>} */
const json = async (...args) => (await send(...args)).json();

/** @param {{tenant: string, name: string}} agent */
const agentPath = ({ tenant, name }) => ["tenants", tenant, "agents", name];

/** @type {(key: string) => Promise<T.Me>} */
export const identify = (key) => json("GET", ["me"], { key });

/** @type {(code: string) => Promise<T.MadeKey>} */
export const tradeCode = (code) => json("POST", ["sessions"], { key: code });

export const signOut = () => send("DELETE", ["sessions"]);

/** @type {(tenant?: string) => Promise<T.Agent[]>} */
export const agents = (tenant) => json("GET", ["agents"], { query: { tenant } });

/**
 * @param {{tenant: string, name: string}} agent
 * @param {{component: File, grant: string | null, approve: boolean}} version With no grant, the live one's is kept.
 * @returns {Promise<T.Deployed>}
 */
export function upload(agent, { component, grant, approve }) {
  const body = new FormData();
  body.set("component", component);
  // As a file, because a form rewrites the line ends of plain values.
  if (grant !== null) body.set("grant", new Blob([grant]), `${agent.name}.toml`);
  return json("PUT", agentPath(agent), { body, query: { approve: approve || null } });
}

/** @type {(agent: T.Agent, action: "approve" | "reject", version: number) => Promise<unknown>} */
export const decide = (agent, action, version) => json("POST", [...agentPath(agent), action], { query: { version } });

/** @type {(agent: T.Agent, version: number) => Promise<T.Deployed>} */
export const rollBack = (agent, version) => json("POST", [...agentPath(agent), "rollback"], { query: { version } });

/** @param {T.Agent} agent */
export const removeAgent = (agent) => send("DELETE", agentPath(agent));

/** @type {(query: Query) => Promise<{lines: T.LogLine[], next: number}>} */
export const logs = (query) => json("GET", ["logs"], { query });

/**
 * Reads on until it has `count` tasks, since a page may be short and still have a next one. It stops after a few
 * pages, so that a rare search term does not walk the whole store unasked.
 * @param {Query} query @param {number} count @param {AbortSignal} signal
 */
export async function tasks(query, count, signal, pageToken = "") {
  /** @type {T.TaskSummary[]} */
  const found = [];
  let next = pageToken;
  for (let pages = 0; pages < 10 && found.length < count; pages++) {
    const pageSize = count - found.length;
    const page = await json("GET", ["tasks"], { query: { ...query, pageSize, pageToken: next }, signal });
    found.push(...page.tasks);
    next = page.nextPageToken;
    if (!next) break;
  }
  return { tasks: found, next };
}

/** @type {(id: string) => Promise<T.Trace>} */
export const trace = (id) => json("GET", ["tasks", id]);

/** @param {string} id */
export const replay = async (id) => (await send("GET", ["tasks", id, "replay"])).blob();

/** @type {(query: Query) => Promise<T.Usage[]>} */
export const usage = (query) => json("GET", ["usage"], { query });

/** @param {Query} query */
export const usageCsv = async (query) => (await send("GET", ["usage"], { query: { ...query, format: "csv" } })).blob();

/** @type {(tenant: string) => Promise<T.Key[]>} */
export const keys = (tenant) => json("GET", ["tenants", tenant, "keys"]);

/** @type {(tenant: string, key: T.NewKey) => Promise<T.MadeKey>} */
export const makeKey = (tenant, key) =>
  json("POST", ["tenants", tenant, "keys"], {
    body: JSON.stringify(key),
    headers: { "Content-Type": "application/json" },
  });

/** @param {T.Key} key */
export const revokeKey = (key) => send("DELETE", ["tenants", key.tenant, "keys", key.id]);

/** Without the operator's own. @returns {Promise<T.Tenant[]>} */
export const tenants = async () =>
  /** @type {T.Tenant[]} */ (await json("GET", ["tenants"])).filter(({ name }) => name !== OPERATOR);

/** @param {string} name @param {string} settings */
export const putTenant = (name, settings) =>
  send("PUT", ["tenants", name], { body: settings, headers: { "Content-Type": "application/toml" } });

/** @param {string} name @param {boolean} suspended */
export const setSuspended = (name, suspended) => send("POST", ["tenants", name, suspended ? "suspend" : "resume"]);

/** @type {(query: Query) => Promise<T.AuditRecord[]>} */
export const audit = (query) => json("GET", ["audit"], { query });

/** @param {string} id `name` or `tenant/name`. */
export function splitAgentId(id) {
  const slash = id.indexOf("/");
  return { tenant: slash < 0 ? OPERATOR : id.slice(0, slash), name: id.slice(slash + 1) };
}

/** @param {string | undefined} tenant @param {string} name */
export const joinAgentId = (tenant, name) =>
  !tenant || tenant === OPERATOR || name.includes("/") ? name : `${tenant}/${name}`;
