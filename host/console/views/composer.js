// Where a message is written: text, JSON and files.

/** @import { Draft } from "../a2a.js" */

import { fill, h } from "../ui/dom.js";
import { bytes, messageOf } from "../ui/format.js";
import { codeArea, input } from "../ui/forms.js";
import { icon } from "../ui/icons.js";
import { fileChip } from "../ui/parts.js";
import { button, iconButton } from "../ui/widgets.js";

export class Composer {
  #text = h("textarea", { rows: 1, "aria-label": "Message", "data-start": true });
  #json = codeArea({ rows: 2, "aria-label": "JSON data", placeholder: '{"key": "value"}', hidden: true });
  #jsonToggle = button("JSON", () => this.#showJson(Boolean(this.#json.hidden)).focus(), {
    kind: "small quiet",
    icon: "json",
  });
  #chips = h("div", { class: "row attachments" });
  #problem = h("p", { class: "problem", role: "alert" });
  #send = h("button", { type: "submit", class: "button primary small" }, icon("send"), "Send");
  #cancel;
  /** @type {File[]} */
  #files = [];

  /** @param {(draft: Draft) => void} send @param {() => Promise<void>} cancel */
  constructor(send, cancel) {
    const picker = input({ type: "file", multiple: true, hidden: true, "aria-label": "Attachments" });
    picker.addEventListener("change", () => {
      this.#setFiles([...this.#files, ...(picker.files ?? [])]);
      picker.value = "";
    });
    this.#cancel = button("Cancel task", cancel, { kind: "small" });
    const attach = button("Attach", () => picker.click(), { kind: "small quiet", icon: "attach" });
    const tools = h(
      "div",
      { class: "row tools" },
      attach,
      this.#jsonToggle,
      h("span", { class: "grow" }),
      this.#cancel,
      this.#send,
    );
    this.element = h("form", { class: "composer" }, this.#text, this.#json, this.#chips, this.#problem, tools, picker);

    this.element.addEventListener("submit", (event) => {
      event.preventDefault();
      const draft = this.#send.disabled ? null : this.#read();
      if (!draft) return;
      this.write({ text: "", json: "", files: [] });
      send(draft);
    });
    this.element.addEventListener("keydown", (event) => {
      const plain = event.target === this.#text && !event.shiftKey;
      if (event.key !== "Enter" || event.isComposing || !(plain || event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.element.requestSubmit();
    });
    this.element.addEventListener("dragover", (event) => {
      if (event.dataTransfer?.types.includes("Files")) event.preventDefault();
    });
    this.element.addEventListener("drop", (event) => {
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      this.#setFiles([...this.#files, ...event.dataTransfer.files]);
    });
    this.#showJson(false);
    this.setMode("idle");
  }

  focus() {
    this.#text.focus();
  }

  get isEmpty() {
    return !this.#text.value && !this.#json.value && !this.#files.length;
  }

  /** @param {Draft} draft */
  write({ text, json, files }) {
    this.#text.value = text;
    this.#json.value = json;
    if (json) this.#showJson(true);
    this.#setFiles(files);
  }

  /** @param {"idle" | "sending" | "working" | "asked"} mode */
  setMode(mode) {
    const focused = [this.#send, this.#cancel].some((control) => control === document.activeElement);
    this.#send.disabled = mode === "sending" || mode === "working";
    this.#cancel.hidden = mode === "idle" || mode === "sending";
    this.#text.placeholder = mode === "asked" ? "Answer the agent" : "Write a message";
    if (focused) this.focus();
  }

  /** @returns {Draft | null} */
  #read() {
    const text = this.#text.value.trim() && this.#text.value;
    const json = this.#json.hidden ? "" : this.#json.value.trim();
    try {
      if (json) JSON.parse(json);
    } catch (error) {
      this.#problem.textContent = `The data is not JSON: ${messageOf(error)}`;
      this.#json.focus();
      return null;
    }
    this.#problem.textContent = "";
    return text || json || this.#files.length ? { text, json, files: this.#files } : null;
  }

  /** Returns the box to type in next. @param {boolean} shown */
  #showJson(shown) {
    this.#json.hidden = !shown;
    this.#jsonToggle.ariaPressed = String(shown);
    return shown ? this.#json : this.#text;
  }

  /** @param {File[]} files */
  #setFiles(files) {
    this.#files = files;
    /** @param {File} file */
    const remove = (file) => {
      this.#setFiles(files.filter((other) => other !== file));
      this.focus();
    };
    fill(
      this.#chips,
      files.map((file) =>
        fileChip(
          file.name,
          bytes(file.size),
          iconButton("close", `Remove ${file.name}`, () => remove(file)),
        ),
      ),
    );
  }
}
