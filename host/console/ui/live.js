// Keeps a part of a view current.

import { h, refill } from "./dom.js";
import { markStale } from "./feedback.js";

/** Runs `step` again and again while the tab is in view. @param {AbortSignal} signal @param {() => Promise<void>} step */
export function poll(signal, step, ms = 3000) {
  const tick = async () => {
    if (signal.aborted) return;
    try {
      if (!document.hidden) await step();
      markStale(null);
    } catch (error) {
      if (!signal.aborted) markStale(error);
    }
    setTimeout(tick, ms);
  };
  setTimeout(tick, ms);
}

/**
 * An element that is drawn again when what `load` returns has changed.
 * @template T
 * @param {AbortSignal} signal @param {() => Promise<T>} load @param {(data: T) => import("./dom.js").Child} draw
 * @param {(data: T) => boolean} [settled] Whether it can no longer change.
 */
export async function live(signal, load, draw, settled = () => false) {
  const element = h("div", { class: "stack" });
  let data = await load();
  const repaint = () => refill(element, draw(data));
  repaint();
  poll(signal, async () => {
    if (settled(data)) return;
    const fresh = await load();
    if (JSON.stringify(fresh) === JSON.stringify(data)) return;
    data = fresh;
    repaint();
  });
  return { element, repaint };
}

/**
 * Wraps `load` so that each call aborts the one before it, and a slow answer cannot overwrite a newer one.
 * @param {AbortSignal} signal @param {(signal: AbortSignal) => Promise<void>} load
 */
export function latest(signal, load) {
  let current = new AbortController();
  signal.addEventListener("abort", () => current.abort());
  return async () => {
    if (signal.aborted) return;
    current.abort();
    const mine = new AbortController();
    current = mine;
    await load(mine.signal).catch((error) => {
      if (!mine.signal.aborted) throw error;
    });
  };
}
