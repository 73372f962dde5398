// The "Try it" panel: a form for a trigger's parameters, then the run's steps and its result.

import { runTool } from "./calls.js";
import { fill, h } from "./dom.js";
import { drawField, makeSelect } from "./fields.js";
import { drawIcon } from "./icons.js";
import { drawStatus, formatDuration } from "./nodes.js";
import { makeSchemaForm } from "./schema_form.js";
import { mountView } from "./view_host.js";
import { drawButton, drawFindings, drawMessage, drawNotice } from "./widgets.js";

const drawValue = (value) =>
  h("pre", { tabindex: 0 }, typeof value === "string" ? value : JSON.stringify(value, null, 2));
const drawDetails = (label, content) => h("details", {}, h("summary", {}, label), h("div.stack", {}, content));

function drawBlock(block) {
  const src = `data:${block.mimeType};base64,${block.data}`;
  if (block.type === "image") return h("img.returned", { src, alt: "The returned image" });
  if (block.type === "audio") return h("audio", { src, controls: true });
  return drawValue(block.text ?? block.resource);
}

function drawResult({ result, duration_ms }, view) {
  const blocks = result.content.map(drawBlock);
  const heading = h("h3", {}, "Result", h("span.note", {}, formatDuration(duration_ms)));
  if (result.isError)
    return [
      heading,
      drawNotice("error", h("p.about", {}, drawMessage(result.content[0].text))),
      drawDetails("Details", blocks.slice(1)),
    ];
  if (view) return [heading, view, drawDetails("What the model reads", blocks)];
  return [
    heading,
    blocks,
    result.structuredContent && drawDetails("Structured content", drawValue(result.structuredContent)),
  ];
}

class StepList {
  #rows = new Map();
  element = h("div.run-steps");

  show(step) {
    if (!this.#rows.has(step.path))
      this.#rows.set(step.path, this.element.appendChild(h("details", { "data-step": step.path })));
    const text = step.error ?? step.output;
    fill(
      this.#rows.get(step.path),
      h("summary", {}, h("code", {}, step.path), drawStatus(step)),
      drawValue(text ?? "No output."),
    );
  }

  reveal(path) {
    const row = this.#rows.get(path);
    if (row) Object.assign(row, { open: true }).scrollIntoView({ block: "nearest" });
    return Boolean(row);
  }
}

export function makeRunPanel(page, node) {
  const parameters = h("div.stack");
  const questions = h("div");
  const resultSection = h("section.result.stack", { "aria-label": "Result" });
  const progress = h("div");
  const run = h("button.button.primary", {}, drawIcon("play"), "Run");
  const stop = drawButton("Stop", () => running.abort(), { hidden: true });
  let [form, schema, steps, running] = [null, null, new StepList(), new AbortController()];
  const findTrigger = (title) => page.getNodes("triggers").find((other) => other.title === title) ?? node;

  // Keep the entered values unless the parameter schema changed.
  function showForm() {
    const current = findTrigger(node.title);
    if (schema === JSON.stringify(current.schema)) return;
    schema = JSON.stringify(current.schema);
    form = makeSchemaForm(current.schema);
    fill(parameters, form.fields.length ? form.fields : h("p.hint", {}, "This trigger takes no parameters."));
  }

  function reset() {
    running.abort();
    page.canvas.clearSteps();
  }

  function onStep(step) {
    steps.show(step);
    page.canvas.showStep(step);
  }

  function mountResultView(outcome, input, signal) {
    // A view's calls are serialized, since they share one container for questions.
    let queue = Promise.resolve();
    const callTool = (tool, values) => {
      const pending = queue.then(() => runTool({ tool, arguments: values }, { questions, onStep() {}, signal }));
      queue = pending.catch(() => {});
      return pending.then(
        (response) => response?.result ?? { content: [{ type: "text", text: "Cancelled." }], isError: true },
      );
    };
    return outcome.view && mountView({ url: outcome.view, input, result: outcome.result, callTool, signal });
  }

  async function submit(event) {
    event.preventDefault();
    if (!stop.hidden) return;
    reset();
    [steps, running] = [new StepList(), new AbortController()];
    const { signal } = running;
    fill(resultSection);
    fill(progress, steps.element);
    // A disabled button would lose the keyboard's focus.
    [run.ariaDisabled, stop.hidden] = [true, false];
    try {
      const input = form.read();
      const request = { flow: page.flow.id, trigger: node.title, arguments: input };
      const outcome = await runTool(request, { questions, onStep, signal });
      if (outcome) fill(resultSection, drawResult(outcome, mountResultView(outcome, input, signal)));
    } catch (error) {
      if (!signal.aborted)
        fill(resultSection, drawNotice("error", drawMessage(error.message)), drawFindings(error.findings ?? []));
      else if (resultSection.isConnected) {
        page.canvas.clearSteps();
        fill(progress, drawNotice("warning", "Stopped. A write that had started runs to completion."));
      }
    }
    if (document.activeElement === stop) run.focus();
    [run.ariaDisabled, stop.hidden] = [null, true];
  }

  const triggers = page.getNodes("triggers");
  const options = triggers.map((other) => [other.title, other.tool ?? other.title]);
  const onchange = () => page.open(makeRunPanel(page, findTrigger(toolSelect.value)));
  const toolSelect = makeSelect(options, node.title, { onchange });
  const toolField = triggers.length > 1 && drawField("Tool", toolSelect);
  const formElement = h("form.stack", { onsubmit: submit }, toolField, parameters, h("div.actions", {}, run, stop));
  showForm();
  return {
    title: `Try ${node.tool ?? node.title}`,
    node: node.id,
    isSticky: true,
    isWide: page.getNodes("views").length > 0,
    onChange: showForm,
    onClose: reset,
    onSelect: (id) => id.startsWith("steps/") && steps.reveal(id.slice("steps/".length)),
    body: [formElement, questions, resultSection, progress],
  };
}
