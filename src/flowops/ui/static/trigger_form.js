// The form of a trigger and its parameters.

import { postJson } from "./api.js";
import { fill, h } from "./dom.js";
import { drawField, makeCheckbox, makeInput, makeRowList, makeSelect, makeTextArea, wrapInLabel } from "./fields.js";
import { asText, dropEmpty, expand, parseJson, toShorthand } from "./json.js";
import { makeEditPanel } from "./saving.js";
import { drawMessage } from "./widgets.js";

const TYPES = ["string", "integer", "number", "boolean", "array", "object"];

// Choices are comma-separated; a value that would not round-trip is double-quoted.
const CHOICE = /\s*(?:("(?:[^"\\]|\\.)*")\s*(?=,|$)|([^,]+))/g;
const needsQuotes = (text) => /[,\n]|^[\s"]|\s$|^$/.test(text);
const formatChoices = (values) =>
  values.map((value) => (needsQuotes(asText(value)) ? JSON.stringify(value) : asText(value))).join(", ");

function parseValue(text, type, name) {
  if (type === "string") return text;
  try {
    return parseJson(text);
  } catch {
    throw new Error(`\`${text}\` is not a value of type ${type}, as \`${name}\` needs.`);
  }
}

function makeParameterRow([oldName, written] = []) {
  const spec = expand(written ?? "string", "type");
  const otherType = TYPES.includes(spec.type) ? [] : [["", [spec.type ?? "any"].flat().join(" or ")]];
  const name = makeInput(oldName, { required: true, class: "code" });
  const type = makeSelect([...otherType, ...TYPES], spec.type);
  const description = makeTextArea(spec.description, { rows: 1 });
  const defaultInput = makeInput(asText(spec.default));
  const choices = makeInput(formatChoices([spec.enum ?? []].flat()), { placeholder: "Any, or a, b, c" });
  const optional = makeCheckbox(spec.optional);
  const isEdited = (box) => box.value !== box.defaultValue;

  function read() {
    const entry = { ...spec, ...dropEmpty({ type: type.value }) };
    const setKey = (key, value) => (value === undefined ? delete entry[key] : (entry[key] = value));
    const parseText = (text) => parseValue(text, type.value || "string", name.value);
    const parseChoice = ([, quoted, bare]) =>
      quoted ? [parseJson(quoted)] : bare.trim() ? [parseText(bare.trim())] : [];
    const isRetyped = entry.type !== spec.type;
    if (isEdited(description)) setKey("description", description.value || undefined);
    if (isEdited(defaultInput) || isRetyped)
      setKey("default", defaultInput.value ? parseText(defaultInput.value) : undefined);
    if (isEdited(choices) || isRetyped)
      setKey("enum", choices.value ? [...choices.value.matchAll(CHOICE)].flatMap(parseChoice) : undefined);
    if (optional.checked !== optional.defaultChecked) setKey("optional", optional.checked || undefined);
    return { oldName, name: name.value.trim(), entry: toShorthand(entry, "type", written) };
  }

  const fields = [
    drawField("Parameter", name),
    drawField("Type", type),
    h("div.whole", {}, drawField("What it is for", description)),
    drawField("Default", defaultInput),
    drawField("Choices", choices),
    wrapInLabel(optional, "Optional"),
  ];
  return { fields, read };
}

/** Create a preview of the tool name that updates on input. */
function makeNamePreview(page, node, name, tool) {
  const status = h("p", { role: "status" });
  const keepAlias = makeCheckbox(false);
  const alias = wrapInLabel(keepAlias, drawMessage(`Keep \`${node?.tool}\` working as an alias`));
  let latest = 0;
  alias.hidden = true;

  async function update() {
    const request = ++latest;
    if (!name.value.trim()) return fill(status, "The tool is named after the trigger.");
    const names = { was: node?.title ?? null, name: name.value.trim(), tool: tool.value.trim() || null };
    const body = { flow: page.flow.id, ...names };
    const response = await postJson("/api/tool-name", body).catch((error) => ({ note: error.message }));
    if (request < latest) return;
    fill(
      status,
      response.name && ["Tool name: ", h("code.tool-name", {}, response.name)],
      response.note && h(response.name ? "span.hint" : "span.hint.error", {}, drawMessage(response.note)),
    );
    alias.hidden = !node?.tool || !response.name || response.name === node.tool;
  }

  for (const box of [name, tool]) box.addEventListener("input", update);
  update();
  return {
    element: h("div.name-preview", { hidden: node?.as === "internal" }, status, alias),
    keepsAlias: () => keepAlias.checked && !alias.hidden,
  };
}

export function makeTriggerPanel(page, node) {
  const written = node?.written ?? {};
  const name = makeInput(written.name, { required: true, placeholder: "Get weather" });
  const tool = makeInput(written.tool, { class: "code" });
  const texts = Object.fromEntries(
    ["description", "when_to_use", "when_not_to_use"].map((key) => [key, makeTextArea(written[key])]),
  );
  const parameters = makeRowList("Parameters", "parameter", Object.entries(written.parameters ?? {}), makeParameterRow);
  const preview = makeNamePreview(page, node, name, tool);

  function read() {
    const rows = parameters.read();
    const duplicate = rows.find((row, index) => rows.findIndex((other) => other.name === row.name) < index);
    if (duplicate) throw new Error(`Two parameters are named \`${duplicate.name}\`.`);
    const after = dropEmpty({
      name: name.value.trim(),
      tool: tool.value.trim(),
      ...Object.fromEntries(Object.entries(texts).map(([key, area]) => [key, area.value])),
      aliases: preview.keepsAlias() ? [...(written.aliases ?? []), node.tool] : written.aliases,
      parameters: rows.length ? Object.fromEntries(rows.map((row) => [row.name, row.entry])) : undefined,
    });
    const renamedRows = rows.filter((row) => row.oldName && row.oldName !== row.name);
    return { after, renamed: Object.fromEntries(renamedRows.map((row) => [row.oldName, row.name])) };
  }

  const fields = [
    drawField("Name", name),
    preview.element,
    drawField("Description", texts.description, "What the model reads. Default: the flow's description."),
    parameters.element,
    h(
      "details",
      { open: Boolean(written.when_to_use || written.when_not_to_use || written.tool) },
      h("summary", {}, "Guidance and exact name"),
      h(
        "div.stack",
        {},
        drawField("When to use", texts.when_to_use),
        drawField("When not to use", texts.when_not_to_use),
        drawField("Exact tool name", tool, "In place of the one made from the name."),
      ),
    ),
  ];
  return makeEditPanel(page, "triggers", node, { title: node ? `Edit ${node.title}` : "New trigger", fields, read });
}
