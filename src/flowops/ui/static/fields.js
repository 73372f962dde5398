// Form controls.

import { h } from "./dom.js";
import { drawButton, drawIconButton, drawMessage } from "./widgets.js";

let fieldCount = 0;

export function drawField(label, control, hint) {
  const id = (control.id = `field-${++fieldCount}`);
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h(
    "div.field",
    {},
    h("label", { for: id }, label),
    control,
    hint && h("p.hint", { id: `${id}-hint` }, drawMessage(hint)),
  );
}

/** Create an input, or a textarea if `value` has line breaks, which an input would drop. */
export const makeInput = (value, attributes = {}) =>
  String(value).includes("\n")
    ? makeTextArea(value, attributes)
    : h("input", { type: "text", value: String(value ?? ""), autocomplete: "off", spellcheck: "false", ...attributes });
export const makeTextArea = (value, attributes = {}) => h("textarea", { rows: 2, ...attributes }, String(value ?? ""));
export const makeCodeArea = (value, attributes = {}) =>
  makeTextArea(value, { class: "code", spellcheck: "false", ...attributes });
export const makeCheckbox = (isChecked, attributes = {}) =>
  h("input", { type: "checkbox", checked: Boolean(isChecked), ...attributes });
export const wrapInLabel = (box, label) => h("label.check", {}, box, label);

/** `choices` are values, or [value, label] pairs. */
export function makeSelect(choices, selected, attributes = {}) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return h(
    "select",
    attributes,
    pairs.map(([value, label]) => h("option", { value, selected: value === selected }, label)),
  );
}

/** Create an editable list of rows. `makeRow(entry)` returns `{fields, read}`. */
export function makeRowList(legend, noun, entries, makeRow) {
  const rows = new Set();
  const list = h("div.stack");
  const add = (entry) => {
    const row = makeRow(entry);
    const remove = () => {
      rows.delete(row);
      element.remove();
      addButton.focus();
      list.dispatchEvent(new Event("input", { bubbles: true }));
    };
    const element = h("div.row", {}, h("div.cells", {}, row.fields), drawIconButton("trash", `Remove ${noun}`, remove));
    rows.add(row);
    return list.appendChild(element);
  };
  entries.forEach((entry) => add(entry));
  const addButton = drawButton(`Add ${noun}`, () => add().querySelector("input").focus(), {
    symbol: "plus",
    variant: "link",
  });
  return {
    element: h("fieldset", {}, h("legend", {}, legend), list, addButton),
    read: () => [...rows].map((row) => row.read()),
  };
}
