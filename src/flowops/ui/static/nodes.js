// Render triggers, steps, return values and views as canvas nodes.

import { formatCount, h } from "./dom.js";
import { drawIcon } from "./icons.js";

const STATUS_ICONS = { done: "check", failed: "error" };

export function drawSymbol(node) {
  const name = { triggers: "trigger", steps: node.kind }[node.section] ?? node.section;
  return h("span.symbol", { "data-symbol": name }, drawIcon(name));
}

export function formatDuration(milliseconds) {
  if (milliseconds >= 1000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return milliseconds < 1 ? "<1 ms" : `${Math.round(milliseconds)} ms`;
}

export function drawStatus(step) {
  const symbol = STATUS_ICONS[step.status];
  return h(
    "span.status",
    { "data-status": step.status },
    symbol && drawIcon(symbol),
    symbol ? formatDuration(step.duration_ms) : step.status,
  );
}

function drawFindingBadge(findings) {
  if (!findings.length) return null;
  const level = findings.some((finding) => finding.severity === "error") ? "error" : "warning";
  const title = findings.map((finding) => finding.message).join("\n");
  return h(
    `span.badge.${level}`,
    { role: "img", title, "aria-label": formatCount(findings.length, "finding") },
    drawIcon(level),
    String(findings.length),
  );
}

export const drawMarks = (node) =>
  node.marks.map((mark) => h(mark === "writes" ? "span.tag.writes" : "span.tag", {}, mark));

export function drawNode(node, attributes) {
  return h(
    `button.node.${node.section}`,
    {
      type: "button",
      "data-node": node.id,
      "data-writes": node.writes,
      "data-off": node.active === false,
      "aria-pressed": "false",
      ...attributes,
    },
    drawSymbol(node),
    h("span.heading", {}, h("strong", {}, node.title), h("span.kind", {}, node.kind, drawMarks(node))),
    h("span.summary", {}, node.summary),
    drawFindingBadge(node.findings),
    h("span.progress"),
  );
}
