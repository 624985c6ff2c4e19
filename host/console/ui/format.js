// Numbers, times and names, as people read them.

import { OPERATOR } from "../admin.js";

const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

/** @param {number} value */
export const exact = (value) => value.toLocaleString("en");

/** @param {number} value */
export const count = (value) => (value < 10_000 ? exact(value) : compact.format(value));

/** @param {number} value @param {string} noun */
export const plural = (value, noun) => `${exact(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value @param {[size: number, name: string][]} units Largest first. @param {string} least */
function inUnits(value, units, least) {
  const [size, name] = units.find(([size]) => value >= size) ?? [1, least];
  return `${short.format(value / size)} ${name}`;
}

/** @type {[number, string][]} */
const SIZES = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
];

/** @type {[number, string][]} */
const SPANS = [
  [86_400e6, "d"],
  [3_600e6, "h"],
  [60e6, "min"],
  [1e6, "s"],
  [1e3, "ms"],
];

/** @param {number} value */
export const bytes = (value) => inUnits(value, SIZES, "B");

/** @param {number} micros */
export const duration = (micros) => (micros ? inUnits(micros, SPANS, "µs") : "0");

/** @param {string} time */
export const dateTime = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hourCycle: "h23" });

/** @param {string} time */
export function fromNow(time) {
  const minutes = (Date.parse(time) - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return "just now";
  if (Math.abs(minutes) < 60) return relative.format(Math.trunc(minutes), "minute");
  if (Math.abs(minutes) < 48 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return relative.format(Math.round(minutes / 1440), "day");
}

/** `input-required` as `Input required`. @param {string} name */
export const words = (name) => name.charAt(0).toUpperCase() + name.slice(1).replace(/[-_]/g, " ");

/** Ids start with the time, so their ends tell them apart. @param {string} id */
export const shortId = (id) => id.slice(-8);

/** @param {string} digest */
export const shortDigest = (digest) => digest.replace(/^\w+:/, "").slice(0, 12);

/** @param {string} tenant */
export const tenantLabel = (tenant) => (!tenant || tenant === OPERATOR ? "Operator" : tenant);

/** Who acted. In a tenant's records, the operator's keys have the prefix `-/`. @param {string} by */
export const actorLabel = (by) => (by.startsWith(`${OPERATOR}/`) ? `${by.slice(2)} (operator)` : by);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

const SIZE_SETTINGS = new Set(["memory", "output", "logs", "traffic", "storage", "component"]);

/** The value of a limit or a quota. @param {string} name @param {unknown} value */
export function setting(name, value) {
  if (value === null) return "No limit";
  if (typeof value === "number") return SIZE_SETTINGS.has(name) ? bytes(value) : exact(value);
  if (typeof value !== "string") return JSON.stringify(value);
  // A span of time, such as `1h 30m`.
  return value.replace(/(\d)([a-z]+)/g, (_, digit, unit) => `${digit} ${unit === "m" ? "min" : unit}`);
}
