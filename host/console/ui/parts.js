// The parts of messages and artifacts.

/** @import { Part } from "../types.js" */

import { append, h } from "./dom.js";
import { bytes } from "./format.js";
import { icon } from "./icons.js";
import { download, outsideLink } from "./outside.js";
import { codeBlock, iconButton, muted } from "./widgets.js";

/** @param {string} base64 In either alphabet. */
function decode(base64) {
  const binary = atob(base64.replaceAll("-", "+").replaceAll("_", "/"));
  const content = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) content[index] = binary.charCodeAt(index);
  return content;
}

/** @param {string} name @param {string} about @param {import("./dom.js").Child} [action] */
export const fileChip = (name, about, action) =>
  h("div", { class: "file" }, icon("file"), h("span", { class: "name" }, name), muted(about), action);

/** @param {Part} part */
function partElement({ data, raw, url, filename, mediaType }) {
  if (url !== undefined) return h("div", { class: "file" }, icon("file"), filename, outsideLink(url));
  if (raw === undefined) return codeBlock(JSON.stringify(data ?? null, null, 2), "this JSON");
  const name = filename || "file";
  const size = bytes(Math.floor((raw.replace(/=+$/, "").length * 3) / 4));
  const save = iconButton("download", `Download ${name}`, () => download(decode(raw), name));
  return fileChip(name, mediaType ? `${mediaType}, ${size}` : size, save);
}

/** @param {HTMLElement} parent @param {Part[]} parts @param {boolean} [continued] Text carries on the last text. */
export function appendParts(parent, parts, continued = false) {
  for (const part of parts) {
    const last = parent.lastElementChild;
    if (part.text === undefined) parent.append(partElement(part));
    else if (continued && last?.matches(".text")) append(last, part.text);
    else parent.append(h("p", { class: "text" }, part.text));
  }
  return parent;
}
