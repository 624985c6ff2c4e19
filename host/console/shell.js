// The frame around every view: navigation, and drawing the view that the address names.

/** @import { Me, View } from "./types.js" */
/** @import { IconName } from "./ui/icons.js" */

import * as admin from "./admin.js";
import { currentRoute, redraw, route } from "./routes.js";
import { endSession } from "./session.js";
import { fill, h } from "./ui/dom.js";
import { feedbackArea } from "./ui/feedback.js";
import { messageOf, tenantLabel } from "./ui/format.js";
import { brand, icon } from "./ui/icons.js";
import { toggleTheme } from "./ui/theme.js";
import { button, empty, iconButton, pageHeader } from "./ui/widgets.js";
import { agentView } from "./views/agent.js";
import { agentsView } from "./views/agents.js";
import { auditView } from "./views/audit.js";
import { keysView } from "./views/keys.js";
import { playgroundView } from "./views/playground.js";
import { taskView } from "./views/task.js";
import { tasksView } from "./views/tasks.js";
import { tenantsView } from "./views/tenants.js";
import { acceptDrops } from "./views/upload.js";
import { usageView } from "./views/usage.js";

/** @type {{name: IconName, label: string, view: View, detail?: View, operator?: boolean}[]} */
const SECTIONS = [
  { name: "agents", label: "Agents", view: agentsView, detail: agentView },
  { name: "playground", label: "Playground", view: playgroundView },
  { name: "tasks", label: "Tasks", view: tasksView, detail: taskView },
  { name: "usage", label: "Usage", view: usageView },
  { name: "keys", label: "Keys", view: keysView },
  { name: "tenants", label: "Tenants", view: tenantsView, operator: true },
  { name: "audit", label: "Audit", view: auditView },
];

/** @param {Me} me */
function account(me) {
  const signOut = async () => {
    // The tab forgets the key even if the host cannot be told.
    await admin.signOut().catch(() => {});
    history.replaceState(null, "", location.pathname + location.search);
    endSession();
  };
  return h(
    "div",
    { class: "account" },
    h("div", { class: "who" }, h("strong", {}, tenantLabel(me.tenant)), h("span", { class: "muted" }, me.name)),
    iconButton("theme", "Switch between light and dark", toggleTheme),
    iconButton("leave", "Sign out", signOut),
  );
}

/** @param {string} title @param {string} text */
const failure = (title, text) => h("div", {}, pageHeader(title), empty("alert", text, button("Try again", redraw)));

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || typing || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

/** @param {Me} me */
export function showShell(me) {
  const sections = SECTIONS.filter((section) => me.operator || !section.operator);
  const links = sections.map(({ name, label }) => h("a", { href: route([name]) }, icon(name), label));
  const main = h("main", { tabindex: -1 });
  let visit = new AbortController();

  async function draw() {
    visit.abort();
    visit = new AbortController();
    const { signal } = visit;
    const { segments, query } = currentRoute();
    const [name = "agents", ...path] = segments;
    const section = sections.find((candidate) => candidate.name === name);
    for (const [index, link] of links.entries()) link.ariaCurrent = sections[index] === section ? "page" : null;
    main.ariaBusy = "true";
    const view = path.length ? section?.detail : section?.view;
    const content = view
      ? await view({ me, path, query, signal }).catch((error) => failure("This page did not load", messageOf(error)))
      : failure("Not found", "The console has no such page.");
    if (signal.aborted) return;
    main.ariaBusy = null;
    fill(main, content);
    document.title = `${main.querySelector("h1")?.textContent} · agentyard`;
    const start = main.querySelector("[data-start]");
    (start instanceof HTMLElement ? start : main).focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  const nav = h("nav", { "aria-label": "Sections" }, links);
  fill(
    document.body,
    h("button", { type: "button", class: "button skip", onclick: () => main.focus() }, "Skip to content"),
    h("div", { class: "shell" }, h("header", { class: "sidebar" }, brand(), nav, account(me)), main),
    feedbackArea,
  );
  acceptDrops(me);
  addEventListener("hashchange", draw);
  addEventListener("keydown", focusSearch);
  draw();
}
