// Addresses within the console. They live in the fragment: `#/tasks/ID`, `#/tasks?state=failed`.

import { splitAgentId } from "./admin.js";
import { queryString } from "./http.js";

/** @param {string[]} segments @param {import("./http.js").Query} [query] */
export const route = (segments, query = {}) => `#/${segments.map(encodeURIComponent).join("/")}${queryString(query)}`;

/** @param {string} id */
export const taskRoute = (id) => route(["tasks", id]);

/** @param {string} id */
export function agentRoute(id) {
  const { tenant, name } = splitAgentId(id);
  return route(["agents", tenant, name]);
}

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function currentRoute() {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return { segments: path.split("/").filter(Boolean).map(decode), query: new URLSearchParams(query.join("?")) };
}

/** Draws the current view afresh. */
export function redraw() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @param {string} address */
export function go(address) {
  if (location.hash === address) redraw();
  else location.hash = address;
}

/** Keeps a view's filters in the address, without drawing it again. @param {import("./http.js").Query} query */
export function rememberQuery(query) {
  history.replaceState(null, "", route(currentRoute().segments, query));
}
