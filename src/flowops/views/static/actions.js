// Buttons that call a tool through the host, and the panel that shows the result.

function drawActions(actions = []) {
  const buttons = actions.map((action) => {
    const attributes = action.disabled ? { "aria-disabled": "true", title: action.disabled } : {};
    return drawButton("action", attributes, action.label, (target) => runAction(action, target));
  });
  return buttons.length > 0 && createNode("div.actions", {}, buttons);
}

async function runAction({ label, tool, args }, target) {
  // Disabled until the response arrives, so that a second click cannot repeat a write.
  target.ariaDisabled = target.ariaBusy = true;
  const panel = openPanel(target, label);
  let result;
  try {
    result = await host.request("tools/call", { name: tool, arguments: args });
  } catch (error) {
    result = { isError: true, content: [{ type: "text", text: error.message }] };
  }
  target.ariaDisabled = target.ariaBusy = null;
  panel.fill(drawResult(result));
}

function showNote(anchor, text) {
  openPanel(anchor, "Link").fill([createNode("p.text", {}, text)]);
}

/** Open a result panel below the item that contains `origin`, or else below the view. */
function openPanel(origin, heading) {
  const body = createNode("div.answer-body", { "aria-live": "polite" }, drawNotice("Working…"));
  const owner = origin.closest("tr, .post, .view");
  const close = () => {
    container.remove();
    owner.resultPanel = null;
    origin.focus();
  };
  const onkeydown = (event) => {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    close();
  };
  const header = createNode("header", {}, createNode("h3", {}, heading), drawButton("quiet", {}, "Close", close));
  const panel = createNode("section.answer", { "aria-label": heading, tabindex: -1, onkeydown }, header, body);
  const container = owner.matches("tr")
    ? createNode("tr.answer-row", {}, createNode("td", { colspan: owner.cells.length }, panel))
    : panel;
  owner.resultPanel?.remove();
  owner.resultPanel = container;
  if (owner.matches("tr")) owner.after(container);
  else owner.append(container);
  panel.focus({ preventScroll: true });
  return {
    fill(nodes) {
      body.replaceChildren(...nodes);
      panel.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
  };
}
