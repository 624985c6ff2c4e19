// Uploading a component, from the file picker or by dropping it on the page.

/** @import { Agent, Me } from "../types.js" */

import * as admin from "../admin.js";
import { agentRoute, currentRoute, go } from "../routes.js";
import { openDialog } from "../ui/dialog.js";
import { fill, h } from "../ui/dom.js";
import { toast, toastError } from "../ui/feedback.js";
import { bytes } from "../ui/format.js";
import { checkRow, codeArea, field, input, NAME, select, tenantChoices } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { muted } from "../ui/widgets.js";

/** Takes files into the dialog, while one is open. @type {((files: File[]) => Promise<void>) | null} */
let openIntake = null;

/** @param {File[]} files @param {string} ending */
const ofType = (files, ending) => files.filter(({ name }) => name.toLowerCase().endsWith(ending));

/** @param {Me} me @param {File[]} [files] @param {Agent} [agent] The one to make a new version of. */
export async function openUpload(me, files = [], agent) {
  const [section, shownTenant] = currentRoute().segments;
  const tenant = select("Tenant", await tenantChoices(me), section === "agents" ? shownTenant : null);
  const name = input({ ...NAME, value: agent?.name });
  const grant = codeArea({ placeholder: '[[http]]\nurl = "https://api.example.com/v1/*"' });
  const approve = input({ type: "checkbox" });
  const picker = input({ type: "file", accept: ".wasm,.toml", multiple: true, class: "unseen", "aria-label": "Files" });
  const chosen = h("span", {}, h("strong", {}, "Choose or drop a .wasm"), muted("and its .toml, if it has one"));
  /** @type {File | undefined} */
  let component;
  // An empty file is an empty grant, while an empty box keeps the live one.
  let emptyGrant = false;
  let named = Boolean(agent);

  /** @param {File[]} given */
  async function take(given) {
    const [[wasm, ...otherWasm], [toml, ...otherToml]] = [ofType(given, ".wasm"), ofType(given, ".toml")];
    if (otherWasm.length || otherToml.length) throw new Error("Upload one agent at a time.");
    if (given.length && !wasm && !toml) throw new Error("Choose a .wasm or a .toml file.");
    if (wasm) {
      component = wasm;
      if (!named) name.value = wasm.name.slice(0, -".wasm".length).toLowerCase();
      fill(chosen, h("strong", {}, wasm.name), muted(bytes(wasm.size)));
    }
    if (toml) {
      grant.value = await toml.text();
      emptyGrant = !grant.value.trim();
    }
  }

  async function submit() {
    if (!component) throw new Error("Choose a .wasm file.");
    const target = { tenant: tenant.value, name: name.value };
    const text = grant.value.trim() || emptyGrant ? grant.value : null;
    const { version } = await admin.upload(target, { component, grant: text, approve: approve.checked });
    toast(`Version ${version.number} ${version.status === "live" ? "is live" : "waits for approval"}.`);
    go(agentRoute(admin.joinAgentId(target.tenant, target.name)));
  }

  await take(files);
  name.addEventListener("input", () => {
    named = true;
  });
  picker.addEventListener("change", () => take([...(picker.files ?? [])]).catch(toastError));
  const body = [
    h("label", { class: "picker" }, picker, icon("upload"), chosen),
    h("div", { class: "pair" }, me.operator && field("Tenant", tenant), field("Name", name)),
    field("Grant", grant, "TOML. Leave it empty to keep the live version's."),
    me.operator && checkRow(approve, "Approve it now", "Otherwise it waits if it asks for more than was approved."),
  ];
  openIntake = take;
  openDialog({ title: "Upload an agent", body, action: "Upload", submit }).addEventListener("close", () => {
    openIntake = null;
  });
}

/** @param {Me} me */
export function acceptDrops(me) {
  const veil = h(
    "div",
    { class: "veil", hidden: true },
    h("div", {}, icon("upload"), "Drop a .wasm, and its .toml, to upload"),
  );
  document.body.append(veil);
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    // The playground's composer takes files too.
    veil.hidden = event.defaultPrevented || openIntake !== null;
    event.preventDefault();
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) veil.hidden = true;
  });
  addEventListener("drop", (event) => {
    veil.hidden = true;
    const files = [...(event.dataTransfer?.files ?? [])];
    if (!files.length || event.defaultPrevented) return;
    event.preventDefault();
    (openIntake ? openIntake(files) : openUpload(me, files)).catch(toastError);
  });
}
