// Send an edit, and handle each error response.

import { postJson } from "./api.js";
import { fill, formatCount, h } from "./dom.js";
import { confirmIn, drawButton, drawFindings, drawMessage, drawNotice, showToast } from "./widgets.js";

export class EditSaver {
  element = h("div.stack");
  #page;
  #version;
  #isSending = false;
  #node;

  /** Record the file's current version, which the server compares on save. */
  constructor(page, node) {
    this.#node = node;
    this.#page = page;
    this.#version = page.flow.version;
  }

  /** `next` is the id of the node to show afterwards. */
  async save(edit, next, allowErrors = false) {
    if (this.#isSending) return;
    const page = this.#page;
    this.#isSending = true;
    const body = { flow: page.flow.id, version: this.#version, edit, allow_errors: allowErrors };
    const response = await postJson("/api/edit", body).catch((error) => error);
    // After a successful save `#version` is stale, so this saver stays disabled.
    this.#isSending = !(response instanceof Error);
    if (!(response instanceof Error)) {
      await page.refresh(response.revision);
      page.select(next);
      showToast(response.message);
    } else if (response.reason === "errors") {
      const warning = h(
        "p",
        {},
        h("strong", {}, "Not saved. "),
        `This edit would add ${formatCount(response.findings.length, "error")}:`,
      );
      if (await confirmIn(this.element, [warning, drawFindings(response.findings)], "Save with errors", "danger"))
        await this.save(edit, next, true);
    } else if (response.reason === "stale") {
      await this.#reload(edit, response.message);
    } else {
      this.showError(response.message);
    }
  }

  showError(message) {
    fill(this.element, drawNotice("error", drawMessage(message))).scrollIntoView({ block: "nearest" });
  }

  // Keep the form if resending would overwrite nothing: the entry is new or unchanged.
  async #reload(edit, message) {
    const [page, id] = [this.#page, `${edit.section}/${edit.index}`];
    await page.refresh();
    const isUnchanged = () =>
      this.#node && JSON.stringify(page.getNode(id)?.written) === JSON.stringify(this.#node.written);
    if (page.flow?.is_readable && (edit.action === "add" || isUnchanged())) {
      this.#version = page.flow.version;
      this.showError(`${message} What you typed is still here: save again to apply it.`);
    } else {
      if (page.flow) page.select(id);
      showToast(message);
    }
  }
}

/** Create a panel that adds an entry to `section` or edits `node`. `read` returns `after` and related edit fields. */
export function makeEditPanel(page, section, node, { title, fields, read }) {
  const saver = new EditSaver(page, node);
  const before = read().after;
  const submit = (event) => {
    event.preventDefault();
    try {
      const edit = node ? { action: "update", section, index: node.index, before } : { action: "add", section };
      saver.save({ ...edit, ...read() }, node?.id ?? `${section}/${page.getNodes(section).length}`);
    } catch (error) {
      saver.showError(error.message);
    }
  };
  // "Save with errors" would send the rejected values, not the current ones.
  const clearPrompt = () => fill(saver.element);
  const isDirty = () => {
    try {
      return JSON.stringify(read().after) !== JSON.stringify(before);
    } catch {
      return true;
    }
  };
  const buttons = h(
    "div.actions.sticky",
    {},
    h("button.button.primary", {}, "Save"),
    drawButton("Cancel", () => page.select(node?.id)),
  );
  return {
    title,
    node: node?.id,
    isSticky: true,
    isDirty,
    confirmDiscard: () => confirmIn(saver.element, h("p", {}, "Discard what you typed?"), "Discard", "danger"),
    body: h("form.stack", { onsubmit: submit, oninput: clearPrompt }, fields, saver.element, buttons),
  };
}
