// The page of one flow: header, canvas and drawer.

import { getJson } from "./api.js";
import { Canvas } from "./canvas.js";
import { makeDetailsPanel, makeFindingsPanel, makeNextStepPanel } from "./details.js";
import { fill, h } from "./dom.js";
import { makeTriggerPanel } from "./trigger_form.js";
import { makeRunPanel } from "./try.js";
import { drawButton, drawFindingCounts, drawFindings, drawIconButton, drawNotice, drawWarningIcon } from "./widgets.js";

export class FlowPage {
  flow;
  #id;
  #panel;
  #opener;
  #loading = Promise.resolve();
  #header = h("header.bar");
  #errors = h("div.problem.stack");
  #drawer = h("aside.drawer", { hidden: true, tabindex: -1 });
  canvas = new Canvas({ onSelect: (id) => this.#handleClick(id), onAdd: () => this.#switchPanel(makeNextStepPanel) });

  element = h("div.flow-page", {}, this.#header, h("main", {}, this.#errors, this.canvas.element, this.#drawer));

  constructor(id) {
    this.#id = id;
  }

  /** Reload unless `revision` is displayed. Loads are serialized, so a slow response never replaces a newer one. */
  refresh(revision) {
    const load = () => (revision && revision === this.revision ? undefined : this.#load());
    this.#loading = this.#loading.catch(() => {}).then(load);
    return this.#loading;
  }

  async #load() {
    const flow = await getJson("/api/flow", { id: this.#id }).catch((error) =>
      error.status === 404 ? error : Promise.reject(error),
    );
    if (flow instanceof Error) return this.#showMissing(flow.message);
    const isUnchanged = JSON.stringify({ ...flow, revision: 0 }) === JSON.stringify({ ...this.flow, revision: 0 });
    [this.flow, this.revision] = [flow, flow.revision];
    if (isUnchanged) return;
    document.title = `${flow.name} · flowops`;
    this.#showHeader();
    fill(this.#errors, !flow.is_readable && drawFindings(flow.findings));
    this.canvas.element.hidden = !flow.is_readable;
    if (flow.is_readable) this.canvas.show(flow);
    this.#panel?.onChange?.();
  }

  dispose() {
    this.#panel?.onClose?.();
    this.canvas.dispose();
  }

  getNode(id) {
    return this.flow.nodes.find((node) => node.id === id);
  }

  getNodes(section) {
    return this.flow.nodes.filter((node) => node.section === section);
  }

  select(id) {
    if (this.getNode(id)) this.open(makeDetailsPanel(this, this.getNode(id)));
    else this.close();
  }

  isDirty() {
    return this.#panel?.isDirty?.();
  }

  dismiss() {
    this.runAfterDiscard(() => this.close());
  }

  /** Call `next`, after confirmation if the panel has unsaved input. */
  async runAfterDiscard(next) {
    if (!this.isDirty() || (await this.#panel.confirmDiscard())) next();
  }

  #switchPanel(makePanel) {
    this.runAfterDiscard(() => this.open(makePanel(this)));
  }

  /** Show a panel: `{title, body}`, with optional `symbol`, `node`, `isSticky`, `isWide` and callbacks. */
  open(panel) {
    const takesFocus = !panel.node || panel.isSticky || this.#drawer.contains(document.activeElement);
    if (!this.#drawer.contains(document.activeElement)) this.#opener = document.activeElement;
    this.#panel?.onClose?.();
    this.#panel = panel;
    this.#drawer.hidden = false;
    this.#drawer.setAttribute("aria-label", panel.title);
    this.#drawer.classList.toggle("wide", Boolean(panel.isWide));
    fill(
      this.#drawer,
      h(
        "header",
        {},
        panel.symbol,
        h("h2", {}, panel.title),
        drawIconButton("close", "Close", () => this.dismiss()),
      ),
      h("div.body.stack", {}, panel.body),
    );
    this.canvas.select(panel.node);
    if (takesFocus) (this.#drawer.querySelector("input, textarea") ?? this.#drawer).focus();
  }

  close() {
    if (!this.#panel) return;
    const { node, onClose } = this.#panel;
    onClose?.();
    this.#panel = undefined;
    fill(this.#drawer).hidden = true;
    this.canvas.select(null);
    // A save redraws the canvas, so the opener element may be detached.
    if (this.#opener?.isConnected && this.#opener !== document.body) this.#opener.focus();
    else this.canvas.focus(node);
  }

  #handleClick(id) {
    // A click on the background must not discard a form or a run.
    if (id === null ? this.#panel?.isSticky : this.#panel?.onSelect?.(id)) return;
    this.runAfterDiscard(() => {
      this.select(id);
      // Otherwise a keyboard user must tab through every remaining node to reach the drawer.
      if (id && document.activeElement.matches(":focus-visible")) this.#drawer.focus();
    });
  }

  #showMissing(message) {
    this.close();
    this.flow = undefined;
    this.canvas.element.hidden = true;
    fill(this.#header, this.#drawBackLink());
    fill(this.#errors, drawNotice("warning", message));
  }

  #drawBackLink() {
    return h(
      "a.back",
      { href: "#/" },
      h("img", { src: "logo.svg", alt: "", width: 26, height: 26 }),
      h("span", {}, "Flows"),
    );
  }

  #showHeader() {
    const { flow } = this;
    const openRunPanel = () => {
      const triggers = this.getNodes("triggers");
      const selected = triggers.find((node) => node.id === this.#panel?.node) ?? triggers.find((node) => node.active);
      this.#switchPanel(() => makeRunPanel(this, selected ?? triggers[0]));
    };
    fill(
      this.#header,
      this.#drawBackLink(),
      h("h1", {}, flow.name),
      flow.no_trigger && drawWarningIcon(flow.no_trigger),
      h("span.path", {}, flow.path),
      flow.is_readable &&
        h(
          "div.actions",
          {},
          flow.findings.length > 0 &&
            drawButton(drawFindingCounts(flow), () => this.#switchPanel(makeFindingsPanel), {
              variant: "quiet",
              title: "Show the findings",
            }),
          drawButton("Add trigger", () => this.#switchPanel(makeTriggerPanel), { symbol: "plus" }),
          drawButton("Try it", openRunPanel, {
            symbol: "play",
            variant: "primary",
            disabled: !this.getNodes("triggers").length,
          }),
        ),
    );
  }
}
