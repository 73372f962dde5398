// Run one tool call, including its questions and write confirmation.

import { postJson, streamJson } from "./api.js";
import { fill, h } from "./dom.js";
import { makeSchemaForm } from "./schema_form.js";
import { confirmIn, drawButton, drawMessage, drawNotice } from "./widgets.js";

function showQuestion(container, question, previousFocus) {
  const form = makeSchemaForm(question.schema);
  const errorBox = h("div");
  const sendAnswer = async (accepted) => {
    try {
      await postJson("/api/answer", { question: question.id, accepted, content: accepted ? form.read() : {} });
      if (element.contains(document.activeElement)) previousFocus.focus({ preventScroll: true });
      element.remove();
    } catch (error) {
      fill(errorBox, drawNotice("error", drawMessage(error.message)));
    }
  };
  const submit = (event) => {
    event.preventDefault();
    sendAnswer(true);
  };
  const buttons = h(
    "div.actions",
    {},
    h("button.button.primary", {}, form.fields.length ? "Send" : "Approve"),
    drawButton("Decline", () => sendAnswer(false)),
  );
  const element = h(
    "form.question",
    { onsubmit: submit, tabindex: -1, "aria-label": `Question from ${question.step}` },
    h("p.about", {}, question.message),
    form.fields,
    errorBox,
    buttons,
  );
  fill(container, element).scrollIntoView({ block: "nearest" });
  // Focus the form and not a control, so that an unrelated key press cannot submit it.
  element.focus({ preventScroll: true });
}

/** Resolve to the call's result event, or to null if the user declined its writes. */
export async function runTool(request, { questions, onStep, signal }) {
  const previousFocus = document.activeElement;
  try {
    for await (const event of streamJson("/api/run", request, signal)) {
      if (event.event === "step") onStep(event);
      else if (event.event === "question") showQuestion(questions, event, previousFocus);
      else return event;
    }
    throw new Error("The server stopped before the run ended.");
  } catch (error) {
    if (error.reason !== "writes") throw error;
    const warning = [
      h("p", {}, drawMessage(error.message)),
      Object.keys(request.arguments).length > 0 && h("pre", {}, JSON.stringify(request.arguments, null, 2)),
    ];
    const aborted = new Promise((resolve) => signal.addEventListener("abort", () => resolve(false)));
    const isConfirmed = await Promise.race([aborted, confirmIn(questions, warning, "Run anyway", "danger")]);
    return isConfirmed ? await runTool({ ...request, may_write: true }, { questions, onStep, signal }) : null;
  } finally {
    if (questions.contains(document.activeElement)) previousFocus.focus({ preventScroll: true });
    fill(questions);
  }
}
