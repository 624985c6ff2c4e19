// Builds elements. A string only ever becomes a text node or an attribute's value: nothing here parses markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly (Leaf | readonly Leaf[])[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/** These would make text read in another order than it is written. */
const DIRECTION_OVERRIDES = /[\u202d\u202e]/g;

/** @param {Element} parent @param {Child[]} children */
export function append(parent, ...children) {
  for (const child of children.flat(2)) {
    if (child instanceof Node) parent.append(child);
    else if (child || child === 0) parent.append(String(child).replace(DIRECTION_OVERRIDES, "\ufffd"));
  }
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren();
  append(parent, ...children);
}

/**
 * A function listens to the event that it is named for, and a name that starts with `--` is a CSS variable.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, ...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} K
 * @param {K} tag @param {Attributes} [attributes] @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Like `fill`, but what was unfolded or focused stays so. @param {Element} parent @param {Child[]} children */
export function refill(parent, ...children) {
  const folds = () => [...parent.querySelectorAll("details")];
  const controls = () => [...parent.querySelectorAll("a, button, summary, [tabindex]")];
  /** @param {Element} element */
  const identity = (element) => element.getAttribute("data-id") ?? element.getAttribute("href") ?? element.textContent;
  const opened = new Map(folds().map((fold) => [identity(fold), fold.open]));
  const focused = controls().find((control) => control === document.activeElement);
  fill(parent, ...children);
  for (const fold of folds()) fold.open = opened.get(identity(fold)) ?? fold.open;
  const successor = focused && controls().find((control) => identity(control) === identity(focused));
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}
