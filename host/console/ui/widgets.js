// The small pieces that views are made of.

/** @import { Child } from "./dom.js" */
/** @import { IconName } from "./icons.js" */

import { h } from "./dom.js";
import { toast, toastError } from "./feedback.js";
import { dateTime, fromNow, words } from "./format.js";
import { icon } from "./icons.js";

/** @typedef {"good" | "bad" | "warn" | "info" | "plain"} Tone */

/** @type {Record<string, Tone>} */
const TONES = {
  active: "good",
  completed: "good",
  granted: "good",
  live: "good",
  replied: "good",
  serving: "good",
  loading: "info",
  submitted: "info",
  working: "info",
  "auth-required": "warn",
  "input-required": "warn",
  "not-granted": "warn",
  waiting: "warn",
  failed: "bad",
  rejected: "bad",
  suspended: "bad",
};

/** @param {string} state */
export const toneOf = (state) => TONES[state] ?? "plain";

/** @param {string} state */
export const badge = (state, label = words(state)) => h("span", { class: `badge ${toneOf(state)}` }, label);

/** @param {string[]} names */
export const tags = (names) =>
  h(
    "span",
    { class: "tags" },
    names.map((name) => h("span", { class: "tag" }, name)),
  );

/** @param {Child[]} children */
export const muted = (...children) => h("span", { class: "muted" }, ...children);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: dateTime(time) }, fromNow(time));

/** A click handler that ignores clicks while it runs, and shows its error. @param {() => unknown} action */
function guarded(action) {
  /** @param {{currentTarget: HTMLElement}} event */
  return async ({ currentTarget: control }) => {
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    try {
      await action();
    } catch (error) {
      toastError(error);
    }
    control.ariaBusy = null;
  };
}

/** @param {string} label @param {() => unknown} action @param {{kind?: string, icon?: IconName, name?: string}} [options] */
export const button = (label, action, { kind = "", icon: picture, name } = {}) =>
  h(
    "button",
    { type: "button", class: `button ${kind}`, "aria-label": name, "data-id": name, onclick: guarded(action) },
    picture && icon(picture),
    label,
  );

/** @param {IconName} picture @param {string} label @param {() => unknown} action */
export const iconButton = (picture, label, action) =>
  h(
    "button",
    { type: "button", class: "icon-button", "aria-label": label, title: label, onclick: guarded(action) },
    icon(picture),
  );

/** @param {string} text @param {string} what */
export const copyButton = (text, what) =>
  // Pages that are served over plain HTTP have no clipboard.
  isSecureContext &&
  iconButton("copy", `Copy ${what}`, () => navigator.clipboard.writeText(text).then(() => toast("Copied.")));

/** @param {string} text @param {string} what */
export const copyable = (text, what, shown = text) =>
  h("span", { class: "copyable" }, h("code", { title: text }, shown), copyButton(text, what));

/** @param {string} text @param {string} [what] */
export const codeBlock = (text, what = "this text") =>
  h("div", { class: "code" }, h("pre", { tabindex: 0 }, text.trimEnd()), copyButton(text, what));

/** @param {string} label @param {Child[]} children */
export const fold = (label, ...children) =>
  h("details", { class: "fold", "data-id": label }, h("summary", {}, icon("chevron"), label), ...children);

/** @param {string} title @param {{about?: Child, beside?: Child, actions?: Child, back?: [label: string, href: string]}} [more] */
export const pageHeader = (title, { about, beside, actions, back } = {}) =>
  h(
    "div",
    { class: "page-header" },
    h(
      "div",
      { class: "grow" },
      back && h("a", { class: "back", href: back[1] }, icon("chevron"), back[0]),
      h("div", { class: "row" }, h("h1", {}, title), beside),
      about && h("p", { class: "muted" }, about),
    ),
    actions && h("div", { class: "row" }, actions),
  );

/** @param {string} title @param {Child} body @param {Child} [aside] */
export const panel = (title, body, aside) =>
  h("section", { class: "panel", "aria-label": title }, h("header", {}, h("h2", {}, title), aside), body);

/** @param {Child[]} children */
export const padded = (...children) => h("div", { class: "padded" }, ...children);

/** @param {Tone} tone @param {IconName} picture @param {string} title @param {Child[]} children */
export const callout = (tone, picture, title, ...children) =>
  h(
    "section",
    { class: `callout ${tone}`, "aria-label": title },
    icon(picture),
    h("div", { class: "grow" }, h("h2", {}, title), ...children),
  );

/** @param {IconName} picture @param {string} text @param {Child} [action] */
export const empty = (picture, text, action) => h("div", { class: "empty" }, icon(picture), h("p", {}, text), action);

/** Leaves out the pairs with no value. @param {[name: string, value: Child][]} pairs */
export const facts = (pairs, kind = "") =>
  h(
    "dl",
    { class: `facts ${kind}` },
    pairs.map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );

/**
 * A column's kind is any of `number`, `minor` (hidden on a narrow screen), `tight` and `end`.
 * @template T
 * @param {[title: string, cell: (row: T) => Child, kind?: string][]} columns @param {T[]} rows
 */
export const table = (columns, rows) =>
  h(
    "div",
    { class: "table" },
    h(
      "table",
      {},
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          columns.map(([title, , kind]) => h(title ? "th" : "td", { class: kind }, title)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((row) =>
          h(
            "tr",
            {},
            columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row))),
          ),
        ),
      ),
    ),
  );
