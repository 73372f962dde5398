// Read-only drawer panels: node details, findings, and the next-step menu.

import { fill, h } from "./dom.js";
import { drawIcon } from "./icons.js";
import { drawMarks, drawSymbol } from "./nodes.js";
import { makeReturnPanel, makeViewPanel } from "./result_forms.js";
import { EditSaver } from "./saving.js";
import { makeTriggerPanel } from "./trigger_form.js";
import { makeRunPanel } from "./try.js";
import { confirmIn, drawButton, drawFindings, drawIconButton, drawMessage, drawNotice } from "./widgets.js";

const FORMS = { triggers: makeTriggerPanel, returns: makeReturnPanel, views: makeViewPanel };

function describeExposure(node) {
  if (node.as === "internal") return "This trigger is internal: only other flows can call it.";
  if (!node.tool) return "This trigger has no tool name until its errors are fixed.";
  if (!node.active) return drawMessage(`This trigger is switched off. It keeps its name: \`${node.tool}\``);
  return drawMessage(`This trigger exposes an MCP ${node.as}: \`${node.tool}\``);
}

function drawActions(page, node, saver) {
  const { section, index } = node;
  const last = page.getNodes(section).length - 1;
  const move = (to) => () => saver.save({ action: "move", section, index, to }, `${section}/${to}`);
  const remove = async () => {
    if (await confirmIn(saver.element, h("p", {}, `Delete “${node.title}” from the file?`), "Delete", "danger")) {
      await saver.save({ action: "delete", section, index }, null);
    }
  };
  const toggle = { before: { active: node.active }, after: node.active ? { active: false } : {} };
  const toggleActive = () => saver.save({ action: "update", section, index, ...toggle }, node.id);
  return h(
    "div.actions",
    {},
    section in FORMS && drawButton("Edit", () => page.open(FORMS[section](page, node)), { symbol: "edit" }),
    section === "triggers" && [
      drawButton("Try it", () => page.open(makeRunPanel(page, node)), { symbol: "play" }),
      drawButton(node.active ? "Switch off" : "Switch on", toggleActive, { symbol: "power" }),
    ],
    (section === "returns" || section === "views") && [
      drawIconButton("up", "Move earlier", move(index - 1), { disabled: index === 0 }),
      drawIconButton("down", "Move later", move(index + 1), { disabled: index === last }),
    ],
    drawIconButton("trash", "Delete", remove),
  );
}

export function makeDetailsPanel(page, node) {
  const saver = new EditSaver(page);
  const caption = h("figcaption", {}, `${page.flow.path}:${node.line}`);
  return {
    title: node.title,
    symbol: drawSymbol(node),
    node: node.id,
    onChange: () => page.select(node.id),
    body: [
      node.section === "triggers" && h("p.exposure", {}, describeExposure(node)),
      node.about && h("p.about", {}, drawMessage(node.about)),
      node.marks.length > 0 && h("p.marks", {}, drawMarks(node)),
      node.section !== "steps" && drawActions(page, node, saver),
      saver.element,
      drawFindings(node.findings),
      h("figure.source", {}, caption, h("pre", { tabindex: 0 }, node.source)),
    ],
  };
}

export function makeFindingsPanel(page) {
  const list = h("div.stack");
  const show = () =>
    fill(list, page.flow.findings.length ? drawFindings(page.flow.findings) : drawNotice("ok", "Nothing left to fix."));
  return { title: "Findings", body: show(), onChange: show };
}

export function makeNextStepPanel(page) {
  const errorBox = h("div");
  const drawChoice = (section, title, explanation) => {
    const choose = () => {
      const reason = page.flow.refusals[section];
      if (reason) fill(errorBox, drawNotice("error", drawMessage(reason)));
      else page.open(FORMS[section](page));
    };
    const symbol = h("span.symbol", { "data-symbol": section }, drawIcon(section));
    const label = [h("strong", {}, title), h("span", {}, explanation)];
    return h("button.choice", { type: "button", onclick: choose }, symbol, label);
  };
  return {
    title: "Add next step",
    body: [
      drawChoice("views", "View", "Show the result in the chat as a table, posts, stats or your own page."),
      drawChoice("returns", "Return value", "Send text or media back for the model to read."),
      errorBox,
    ],
  };
}
