// Line icons on a grid of 24.

import { h, svg } from "./dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";

const PATHS = {
  agents: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  alert: "M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.1",
  attach: "M19 11.5l-7 7a4.6 4.6 0 0 1-6.5-6.5L13 4.5a3.1 3.1 0 0 1 4.4 4.4L10 16.3a1.5 1.5 0 0 1-2.2-2.2L14.5 7.5",
  audit: "M12 3l8 3v6c0 4.5-3.2 7.8-8 9-4.8-1.2-8-4.5-8-9V6zM9 12l2 2 4-4",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9 6l6 6-6 6",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 10l5 5 5-5M5 20h14",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  json: "M9 4C5 4 9 12 4 12c5 0 1 8 5 8M15 4c4 0 0 8 5 8-5 0-1 8-5 8",
  keys: "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM11.3 12.3L20 4M16.5 7.5l3 3",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H10",
  playground: "M4 5h16v11h-9l-4 4v-4H4z",
  plus: "M12 5v14M5 12h14",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4.5 4.5",
  send: "M12 19V5M6 11l6-6 6 6",
  tasks: "M4 6h10M8 12h12M12 18h6",
  tenants: "M4 21V4h10v17M14 10h6v11M2.5 21h19M8 8h2M8 12h2M8 16h2",
  theme: `${RING}M12 3v18M12 9l5-4.5M12 14l8-7M12 19l8.8-7.5`,
  upload: "M12 16V5M7 10l5-5 5 5M5 20h14",
  usage: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  wait: `${RING}M12 7.5V12l3 2`,
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  svg(
    "svg",
    { class: `icon icon-${name}`, viewBox: "0 0 24 24", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );

export const brand = () => h("div", { class: "brand" }, h("span", { class: "mark" }, icon("tasks")), "agentyard");
