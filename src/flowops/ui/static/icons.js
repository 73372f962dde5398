// Line icons on a 16 by 16 grid.

import { makeSvg } from "./dom.js";

const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  trigger: "M9 1.5 3 9h4.5L7 14.5 13 7H8.5z",
  step: "M3 3h10v10H3z",
  template: "M3 4.5V3h10v1.5M8 3v10M6 13h4",
  value: "M5.5 2.5c-3 0 0 5.5-3 5.5 3 0 0 5.5 3 5.5M10.5 2.5c3 0 0 5.5 3 5.5-3 0 0 5.5-3 5.5",
  flow: "M2 2.5h5v4H2zM9 9.5h5v4H9zM4.5 6.5v5H9",
  fail: `${CIRCLE}M6 6l4 4M10 6l-4 4`,
  mcp: "M6 2v3M10 2v3M4 5h8v2.5a4 4 0 0 1-8 0zM8 11.5V14",
  http: `${CIRCLE}M2 8h12M8 2c-3.3 3.3-3.3 8.7 0 12M8 2c3.3 3.3 3.3 8.7 0 12`,
  command: "M3 4l4 4-4 4M8.5 12H13",
  llm: "M8 2q.8 5.2 6 6-5.2.8-6 6-.8-5.2-6-6 5.2-.8 6-6",
  ask: "M2.5 3h11v8H8l-3 2.5V11H2.5zM6 7l1.5 1.5 3-3",
  returns: "M13 3.5V7a2 2 0 0 1-2 2H3M6 6 3 9l3 3",
  output: "M5.5 3H3v10h2.5M10.5 3H13v10h-2.5M8 8h.01",
  views: "M2 3h12v10H2zM2 6.5h12M6.5 6.5V13",
  warning: "M8 2.2 14.3 13.3H1.7zM8 6.5v3M8 11.4h.01",
  error: `${CIRCLE}M8 5v3.5M8 11h.01`,
  check: "M3 8.5l3.5 3.5L13 4.5",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 1 0 0-9M10.5 10.5 14 14",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  play: "M4.5 2.8v10.4L13 8z",
  edit: "M10.5 2.5l3 3-8 8h-3v-3z",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  power: "M8 2v6M4.8 4a5.2 5.2 0 1 0 6.4 0",
};

export function drawIcon(name) {
  return makeSvg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" },
    makeSvg("path", { d: PATHS[name] ?? PATHS.step }),
  );
}
