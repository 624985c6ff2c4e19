// Requests to the host that served this page, with the session's key.

import { endSession, sessionKey } from "./session.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */
/** @typedef {Omit<RequestInit, "headers"> & {headers?: Record<string, string>, query?: Query, key?: string}} Options */

export class HostError extends Error {
  /** @param {string} message @param {number} status 0 if there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Leaves out empty values. @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** The host may be below a proxy's prefix, so its base is found from the page's own address. @param {string} path */
export const hostUrl = (path) => new URL(`../${path.replace(/^\/+/, "")}`, location.href).href;

/** Throws unless the answer is a success. @param {string} path @param {Options} [options] */
export async function request(path, { query = {}, key, headers, ...init } = {}) {
  const response = await fetch(hostUrl(path) + queryString(query), {
    ...init,
    headers: { ...headers, Authorization: `Bearer ${key ?? sessionKey()}` },
    cache: "no-store",
  }).catch((error) => {
    throw init.signal?.aborted ? error : new HostError("The host cannot be reached.", 0);
  });
  if (response.ok) return response;
  // An agent can refuse a key that is still good for the console.
  if (response.status === 401 && key === undefined && path.startsWith("admin/")) {
    endSession("Your key has expired or was revoked.");
  }
  const body = await response.json().catch(() => null);
  throw new HostError(body?.error?.message ?? `The host answered with status ${response.status}.`, response.status);
}
