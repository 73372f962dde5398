// Widgets shared by all pages.

import { fill, formatCount, h } from "./dom.js";
import { drawIcon } from "./icons.js";

const TOAST_MS = 6000;
let toastTimer;

export function drawButton(label, onclick, { symbol, variant = "plain", ...attributes } = {}) {
  return h(`button.button.${variant}`, { type: "button", onclick, ...attributes }, symbol && drawIcon(symbol), label);
}

export function drawIconButton(symbol, label, onclick, attributes = {}) {
  return h(
    "button.button.quiet.square",
    { type: "button", onclick, "aria-label": label, title: label, ...attributes },
    drawIcon(symbol),
  );
}

export function drawNotice(level, ...content) {
  const symbol = level === "ok" ? "check" : level;
  return h(
    `div.notice.${level}`,
    { role: level === "error" ? "alert" : null },
    drawIcon(symbol),
    h("div", {}, content),
  );
}

export function drawWarningIcon(message) {
  return h(
    "span.warning-icon",
    { role: "img", tabindex: 0, "aria-label": message },
    drawIcon("warning"),
    h("span.tooltip", { role: "tooltip" }, message),
  );
}

export function drawFindingCounts(findings) {
  return ["error", "warning"].map((level) => {
    const total = findings[`${level}s`];
    return total > 0 && h(`span.tag.${level}`, {}, formatCount(total, level));
  });
}

export function drawFindings(findings) {
  return findings.map((finding) =>
    drawNotice(
      finding.severity,
      h("p", {}, drawMessage(finding.message)),
      h("p.where", {}, `${finding.file}:${finding.line}:${finding.column} · ${finding.rule}`),
    ),
  );
}

/** Render the backtick-quoted parts of `message` as code. */
export const drawMessage = (message) =>
  message.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

export function showToast(message) {
  const container = document.getElementById("toast");
  fill(container, h("div", {}, drawMessage(message)));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(container), TOAST_MS);
}

/** Show an inline prompt in `container`; resolve to whether the user confirmed. */
export function confirmIn(container, content, confirmLabel, variant = "primary") {
  return new Promise((resolve) => {
    const previousFocus = document.activeElement;
    const resolveWith = (isConfirmed) => () => {
      fill(container);
      previousFocus.focus({ preventScroll: true });
      resolve(isConfirmed);
    };
    const cancel = drawButton("Cancel", resolveWith(false));
    const onkeydown = (event) => {
      if (event.key !== "Escape") return;
      event.stopPropagation();
      cancel.click();
    };
    const buttons = h("div.actions", {}, drawButton(confirmLabel, resolveWith(true), { variant }), cancel);
    fill(container, h("div.question", { role: "group", onkeydown }, content, buttons));
    cancel.focus();
    container.scrollIntoView({ block: "nearest" });
  });
}
