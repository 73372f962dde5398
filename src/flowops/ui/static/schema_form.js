// A form for the properties of a JSON Schema: a tool's parameters, or the fields of a question.

import { h } from "./dom.js";
import { drawField, makeCodeArea, makeInput, makeSelect, makeTextArea } from "./fields.js";
import { asText, parseJson } from "./json.js";

function makeControl(name, property, required) {
  const choices = property.enum ?? (property.type === "boolean" ? [true, false] : null);
  const placeholder = "default" in property ? asText(property.default) : null;
  if (choices) {
    const blank = ["", placeholder === null ? "" : `Default: ${placeholder}`];
    return [
      makeSelect([blank, ...choices.map((choice, index) => [String(index), asText(choice)])], "", { required }),
      (index) => choices[index],
    ];
  }
  if (property.type === "string")
    return [makeTextArea("", { rows: 1, required, placeholder, onkeydown: submitOnEnter }), String];
  // Sent as a string, which the engine parses exactly: JavaScript would round a long integer.
  if (property.type === "integer" || property.type === "number")
    return [makeInput("", { required, placeholder, inputmode: "decimal" }), (text) => text.trim()];
  const parse = (text) => {
    try {
      return parseJson(text);
    } catch (error) {
      if (property.type === undefined || [property.type].flat().includes("string")) return text;
      throw new Error(`\`${name}\` must be JSON: ${error.message}`);
    }
  };
  return [
    makeCodeArea("", { required, placeholder: placeholder ?? { array: "[ ]", object: "{ }" }[property.type] }),
    parse,
  ];
}

function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

/** Create the form. `read` omits empty fields, so that their defaults apply. */
export function makeSchemaForm(schema) {
  const entries = Object.entries(schema.properties ?? {}).map(([name, property]) => {
    const required = schema.required?.includes(name) ?? false;
    const [input, parse] = makeControl(name, property, required);
    const note = h(
      "span.note",
      { "aria-hidden": "true" },
      [[property.type ?? "any"].flat().join(" or "), !required && "optional"].filter(Boolean).join(", "),
    );
    return { name, input, parse, element: drawField([property.title ?? name, note], input, property.description) };
  });
  return {
    fields: entries.map((entry) => entry.element),
    read: () =>
      Object.fromEntries(
        entries.filter(({ input }) => input.value !== "").map(({ name, input, parse }) => [name, parse(input.value)]),
      ),
  };
}
