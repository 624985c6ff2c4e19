// The only ways that an agent's URLs and bytes leave the page.

import { h } from "./dom.js";

/** Saves without showing: opened under its own type, a file could run in the console's origin. @param {BlobPart} content @param {string} name */
export function download(content, name) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name || "download" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/** A link if it is http(s), and otherwise text. It shows where it leads. @param {string} address */
export function outsideLink(address) {
  const url = URL.canParse(address) ? new URL(address) : null;
  if (url?.protocol !== "https:" && url?.protocol !== "http:") return h("span", {}, address);
  return h("a", { href: url.href, target: "_blank", rel: "noopener noreferrer" }, url.href);
}
