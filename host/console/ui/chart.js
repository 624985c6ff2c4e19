// A bar or line chart in SVG, read by pointer or with the arrow keys.

import { fill, h, svg } from "./dom.js";

/** @typedef {{label: string, value: number | null, tick?: string}} Point */
/** @typedef {{title: string, points: Point[], format: (value: number) => string, line?: boolean, base?: number}} Series */

const [HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [200, 58, 12, 10, 24];

/** The least round step, of at least 1, that covers `span` in `steps`. @param {number} span @param {number} steps */
export function roundStep(span, steps) {
  const rough = Math.max(span / steps, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/** @param {Series} series @param {number} width */
function plot({ points, format, line, base = 10 }, width) {
  const highest = Math.max(1, ...points.map(({ value }) => value ?? 0));
  const step = base === 2 ? 2 ** Math.max(0, Math.ceil(Math.log2(highest / 4))) : roundStep(highest, 4);
  const steps = Math.ceil(highest / step);
  const slot = (width - LEFT - RIGHT) / points.length;
  const floor = HEIGHT - BOTTOM;
  const x = (/** @type {number} */ index) => LEFT + slot * (index + 0.5);
  const y = (/** @type {number} */ value) => floor - (value / (steps * step)) * (floor - TOP);

  const grid = Array.from({ length: steps + 1 }, (_, index) => [
    svg("line", { class: "grid", x1: LEFT, x2: width - RIGHT, y1: y(index * step), y2: y(index * step) }),
    svg("text", { x: LEFT - 8, y: y(index * step) + 4, "text-anchor": "end" }, format(index * step)),
  ]);
  const every = Math.ceil(62 / slot);
  const ticks = points.map(
    ({ label, tick = label }, index) =>
      (points.length - 1 - index) % every === 0 &&
      svg("text", { x: Math.min(x(index), width - 22), y: HEIGHT - 6, "text-anchor": "middle" }, tick),
  );
  // A point with no value breaks the line.
  const path = points.map(({ value }, index) =>
    value === null ? "" : `${(points[index - 1]?.value ?? null) === null ? "M" : "L"}${x(index)} ${y(value)}`,
  );
  const thick = Math.min(slot * 0.7, 44);
  const marks = points.map(({ value }, index) => {
    const top = Math.min(y(value ?? 0), floor - 2);
    const mark = line
      ? value !== null && svg("circle", { class: "value", cx: x(index), cy: y(value), r: 3 })
      : Boolean(value) &&
        svg("rect", { class: "value", x: x(index) - thick / 2, y: top, width: thick, height: floor - top, rx: 2 });
    const area = svg("rect", { class: "slot", x: x(index) - slot / 2, y: TOP, width: slot, height: floor - TOP });
    return svg("g", { "data-index": index }, area, mark);
  });
  const size = { width, height: HEIGHT, "aria-hidden": "true" };
  return svg("svg", size, grid, ticks, line && svg("path", { class: "line", d: path.join("") }), marks);
}

/** @param {Series} series */
export function chart(series) {
  const { title, points, format } = series;
  const readout = h("p", { class: "readout", "aria-live": "polite" });
  const canvas = h("div", { class: "canvas" });
  let chosen = 0;

  /** @param {number} index */
  function choose(index) {
    const point = points[index];
    if (!point) return;
    chosen = index;
    fill(readout, h("strong", {}, point.value === null ? "None" : format(point.value)), " ", point.label);
    canvas.querySelector(".chosen")?.classList.remove("chosen");
    canvas.querySelector(`[data-index="${index}"]`)?.classList.add("chosen");
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const index = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: points.length - 1 }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    choose(index);
  }

  /** @param {{target: Element}} event */
  const onpointerover = ({ target }) => choose(Number(target.closest("g")?.dataset.index));

  choose(
    Math.max(
      0,
      points.findLastIndex(({ value }) => value),
    ),
  );
  new ResizeObserver(() => {
    if (!canvas.clientWidth) return;
    fill(canvas, plot(series, canvas.clientWidth));
    choose(chosen);
  }).observe(canvas);
  const name = `${title}. The arrow keys read each value.`;
  return h("figure", { class: "chart", tabindex: 0, "aria-label": name, onkeydown, onpointerover }, readout, canvas);
}
