// The forms of a return value and of a view.

import { fill, h } from "./dom.js";
import { drawField, makeCheckbox, makeCodeArea, makeInput, makeRowList, makeSelect, wrapInLabel } from "./fields.js";
import { dropEmpty, expand, toShorthand } from "./json.js";
import { makeEditPanel } from "./saving.js";

// RETURNS: [option label, field label, hint]. VIEW_DATA: [field label, hint, placeholder].
const RETURNS = {
  text: ["Text", "Template", "Text with expressions, such as `{{ steps.ID }}` or `{{ input.NAME }}`."],
  file: ["Template file", "File", "A file that holds the template, relative to the flow."],
  image: ["Image", "Image", "A file's path, or YAML with `data` and `mime_type`."],
  audio: ["Audio", "Audio", "A file's path, or YAML with `data` and `mime_type`."],
  resource: ["Resource", "Resource", "YAML with `uri`, and `text` or `blob`."],
};
const VIEW_DATA = {
  rows: ["Rows", "An expression that gives an array of objects, or the array in YAML.", "{{ steps.search.body }}"],
  posts: [
    "Posts",
    "An expression or YAML: objects with title, excerpt, author, date, image, tags and url.",
    "{{ steps.feed.body }}",
  ],
  stats: [
    "Stats",
    "An expression or YAML: objects with label, value and change.",
    '- {label: Orders, value: "{{ steps.total }}"}',
  ],
  file: ["Page", "Your own HTML file, relative to the flow.", "page.html"],
  data: ["Data", "An expression or YAML: what the page receives.", ""],
  hosts: ["Hosts", "Optional YAML: where images, scripts and styles may be loaded from.", "[images.example.com]"],
  actions: [
    "Actions",
    "Optional YAML: buttons that call tools.",
    '- {label: Open, trigger: Get order, args: {id: "{{ item.id }}"}}',
  ],
};
const LAYOUTS = {
  table: ["Table", "rows"],
  "post-list": ["Post list", "posts", "hosts"],
  "stat-card": ["Stat cards", "stats"],
  html: ["Your own page", "file", "data", "hosts"],
};
const OPTIONAL = ["data", "hosts", "actions"];
const COLUMN_TYPES = ["text", "number", "date", "badge", "link"];

const toOptions = (choices) => Object.entries(choices).map(([value, [label]]) => [value, label]);

function makeConditionFields(page, written) {
  const only = [written.only ?? []].flat();
  const names = [...new Set([...only, ...page.getNodes("triggers").map((node) => node.title)])];
  const boxes = names.map((name) => makeCheckbox(only.includes(name), { value: name }));
  const when = makeInput(written.when, { class: "code" });
  return {
    fields: [
      (names.length > 1 || only.length > 0) &&
        h(
          "fieldset",
          {},
          h("legend", {}, "Only for these triggers"),
          boxes.map((box) => wrapInLabel(box, box.value)),
          h("p.hint", {}, "None ticked means all."),
        ),
      drawField("Only when", when, "An optional condition, such as `input.verbose`."),
    ],
    read() {
      const checked = boxes.filter((box) => box.checked).map((box) => box.value);
      return { only: checked.length ? checked : undefined, when: when.value };
    },
  };
}

export function makeReturnPanel(page, node) {
  const written = expand(node?.written ?? "", "text");
  const initialKind = Object.keys(RETURNS).find((key) => key in written);
  const kind = makeSelect(toOptions(RETURNS), initialKind, { onchange: showContent });
  const makeArea = (key) => makeCodeArea(node?.texts[key], { required: true, rows: key === "text" ? 5 : 2 });
  const areas = Object.fromEntries(Object.keys(RETURNS).map((key) => [key, makeArea(key)]));
  const content = h("div");
  const conditions = makeConditionFields(page, written);

  function showContent() {
    const [, label, hint] = RETURNS[kind.value];
    fill(content, drawField(label, areas[kind.value], hint));
  }

  function read() {
    const entry = { [kind.value]: areas[kind.value].value, ...dropEmpty(conditions.read()) };
    return { after: toShorthand(entry, "text", node?.written), yaml_keys: ["image", "audio", "resource"] };
  }

  showContent();
  return makeEditPanel(page, "returns", node, {
    title: node ? `Edit ${node.title}` : "New return value",
    fields: [content, drawField("Kind", kind), conditions.fields],
    read,
  });
}

function makeColumnRow(written) {
  const spec = expand(written ?? "", "key");
  const key = makeInput(spec.key, { required: true, class: "code" });
  const header = makeInput(spec.header);
  const type = makeSelect(COLUMN_TYPES, spec.type);
  const getType = () => (type.value === "text" && spec.type !== "text" ? "" : type.value);
  const read = () => toShorthand(dropEmpty({ key: key.value, header: header.value, type: getType() }), "key", written);
  return {
    fields: h("div.whole.thirds", {}, drawField("Key", key), drawField("Header", header), drawField("Shown as", type)),
    read,
  };
}

export function makeViewPanel(page, node) {
  const written = node?.written ?? {};
  const layout = makeSelect(toOptions(LAYOUTS), written.layout, { onchange: showContent });
  const title = makeInput(written.title);
  const makeArea = (key) =>
    makeCodeArea(node?.texts[key], { placeholder: VIEW_DATA[key][2], required: !OPTIONAL.includes(key) });
  const areas = Object.fromEntries(Object.keys(VIEW_DATA).map((key) => [key, makeArea(key)]));
  const columns = makeRowList(
    "Columns (default: the rows' keys)",
    "column",
    [written.columns ?? []].flat(),
    makeColumnRow,
  );
  const content = h("div.stack");
  const conditions = makeConditionFields(page, written);
  const getDataKeys = () => LAYOUTS[layout.value].slice(1);
  const drawDataField = (key) => drawField(VIEW_DATA[key][0], areas[key], VIEW_DATA[key][1]);

  function showContent() {
    fill(content, getDataKeys().map(drawDataField), layout.value === "table" && columns.element);
  }

  function read() {
    const columnSpecs = layout.value === "table" ? columns.read() : [];
    const after = dropEmpty({
      layout: layout.value,
      title: title.value,
      ...conditions.read(),
      ...Object.fromEntries(getDataKeys().map((key) => [key, areas[key].value])),
      columns: columnSpecs.length ? columnSpecs : undefined,
      actions: areas.actions.value,
    });
    return { after, yaml_keys: ["rows", "posts", "stats", ...OPTIONAL] };
  }

  showContent();
  const fields = [
    drawField("Layout", layout),
    drawField("Title", title),
    content,
    drawDataField("actions"),
    conditions.fields,
  ];
  return makeEditPanel(page, "views", node, { title: node ? `Edit ${node.title}` : "New view", fields, read });
}
