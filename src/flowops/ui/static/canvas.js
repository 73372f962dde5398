// Draw a flow's graph from the server's layout, and highlight the selection.

import { fill, h, makeSvg } from "./dom.js";
import { drawIcon } from "./icons.js";
import { drawNode, drawStatus } from "./nodes.js";
import { Viewport } from "./viewport.js";
import { drawIconButton } from "./widgets.js";

const DRAWER_WIDTH = 400;
const ARROWHEAD = { viewBox: "0 0 8 8", refX: 1, refY: 4, markerWidth: 8, markerHeight: 8, orient: "auto" };

const drawArrowhead = (id) =>
  makeSvg("marker", { id, ...ARROWHEAD, markerUnits: "userSpaceOnUse" }, makeSvg("path", { d: "M0 0l8 4-8 4z" }));
const toStyle = ([x, y, dx, dy]) => ({ left: `${x}px`, top: `${y}px`, width: `${dx}px`, height: `${dy}px` });
const drawLegendLine = (type, label) =>
  h(
    "span",
    {},
    makeSvg("svg", { width: 24, height: 8 }, makeSvg("path", { class: `edge ${type}`, d: "M1 4h22" })),
    label,
  );

export class Canvas {
  #flow;
  #layout;
  #direction;
  #selected;
  #nodes = new Map();
  #edges = [];
  #steps = new Map();
  #world = h("div.world");
  #frame = h(
    "div.frame",
    { tabindex: 0, role: "group", "aria-label": "Canvas. Arrow keys pan, plus and minus zoom, 0 fits." },
    this.#world,
  );
  #resizeObserver = new ResizeObserver(() => this.#flow && this.#fitWindow());

  constructor({ onSelect, onAdd }) {
    this.onSelect = onSelect;
    this.onAdd = onAdd;
    this.viewport = new Viewport(this.#frame, this.#world, () => onSelect(null));
    this.element = h(
      "div.canvas",
      {},
      this.#frame,
      h("div.legend", {}, drawLegendLine("data", "Data"), drawLegendLine("order", "Order")),
      h(
        "div.zoom",
        {},
        drawIconButton("minus", "Zoom out", () => this.viewport.zoom(0.8)),
        drawIconButton("plus", "Zoom in", () => this.viewport.zoom(1.25)),
        drawIconButton("fit", "Fit to window", () => this.viewport.fit()),
      ),
    );
    this.#resizeObserver.observe(this.#frame);
  }

  dispose() {
    this.#resizeObserver.disconnect();
  }

  show(flow) {
    const { across, down } = flow.layouts;
    // The direction is chosen once, reserving the drawer's width, so that it never changes during interaction.
    const getScale = (layout) =>
      this.viewport.getFitScale(layout, this.#frame.clientWidth > 2 * DRAWER_WIDTH ? DRAWER_WIDTH : 0);
    this.#direction ??= getScale(across) >= Math.min(0.9, getScale(down)) ? "across" : "down";
    this.#flow = flow;
    this.#layout = flow.layouts[this.#direction];
    const { boxes, paths, width, height } = this.#layout;
    const focused = document.activeElement.dataset.node;
    const reveal = (id) => (event) => event.target.matches(":focus-visible") && this.viewport.reveal(boxes[id]);
    const getAttributes = (id) => ({
      style: toStyle(boxes[id]),
      onclick: () => this.onSelect(id),
      onfocus: reveal(id),
    });
    this.#nodes = new Map(flow.nodes.map((node) => [node.id, drawNode(node, getAttributes(node.id))]));
    this.#edges = flow.edges.map((edge, index) => [
      edge,
      makeSvg("path", {
        class: `edge ${edge.type}`,
        d: paths[index],
        "data-from": edge.source,
        "data-to": edge.target,
      }),
    ]);
    const addAttributes = { ...getAttributes("add"), type: "button", onclick: this.onAdd };
    fill(
      this.#world,
      makeSvg(
        "svg",
        { class: "edges", width, height, "aria-hidden": "true" },
        drawArrowhead("arrow"),
        drawArrowhead("arrow-lit"),
        this.#edges.map(([, path]) => path),
      ),
      [...this.#nodes.values()],
      flow.is_readable && h("button.add-node", addAttributes, drawIcon("plus"), "Add next step"),
    );
    this.#nodes.get(focused)?.focus();
    this.#steps.forEach((step) => this.showStep(step));
    this.select(this.#selected);
    this.#fitWindow();
  }

  /** Highlight a trigger's whole path, or any other node's neighbors. */
  select(id) {
    this.#nodes.get(this.#selected)?.setAttribute("aria-pressed", false);
    this.#nodes.get(id)?.setAttribute("aria-pressed", true);
    this.#selected = id;
    const selected = this.#flow.nodes.find((node) => node.id === id);
    const isTrigger = selected?.section === "triggers";
    const nodes = this.#flow.nodes.filter((node) => node === selected || (isTrigger && node.triggers.includes(id)));
    const highlighted = new Set(nodes.map((node) => node.id));
    for (const [edge, path] of this.#edges) {
      const isHighlighted = isTrigger ? edge.triggers.includes(id) : edge.source === id || edge.target === id;
      path.classList.toggle("lit", isHighlighted);
      if (!isHighlighted) continue;
      highlighted.add(edge.source).add(edge.target);
      path.parentNode.append(path); // draw on top
    }
    for (const [nodeId, element] of this.#nodes) element.classList.toggle("lit", highlighted.has(nodeId));
    this.#world.classList.toggle("has-path", isTrigger);
  }

  focus(id) {
    (this.#nodes.get(id) ?? this.#frame).focus();
  }

  showStep(step) {
    this.#steps.set(step.path, step);
    const element = this.#nodes.get(`steps/${step.path}`);
    if (!element) return;
    element.dataset.status = step.status;
    fill(element.querySelector(".progress"), drawStatus(step));
  }

  clearSteps() {
    this.#steps.clear();
    for (const element of this.#nodes.values()) {
      delete element.dataset.status;
      fill(element.querySelector(".progress"));
    }
  }

  #fitWindow() {
    const { boxes } = this.#layout;
    this.viewport.setContent(this.#layout, boxes[this.#selected] ?? boxes[this.#flow.nodes[0]?.id] ?? boxes.add);
  }
}
