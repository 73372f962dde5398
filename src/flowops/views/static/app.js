// The MCP App: initializes with the host, applies its theme, and draws each tool result.

const settings = JSON.parse(document.getElementById("settings").textContent);
const main = document.querySelector("main");
const LAYOUTS = {
  table: { items: "rows", draw: drawTable },
  "post-list": { items: "posts", draw: drawPosts },
  "stat-card": { items: "stats", draw: drawStats },
  html: { draw: drawFrame },
};

let session = { hostContext: {} };
let toolInput = { arguments: {} };

function drawView(view) {
  const { items, draw } = LAYOUTS[view.layout];
  const entries = view[items]?.map((item, index) => ({ item, actions: view.itemActions?.[index] }));
  const isEmpty = entries?.length === 0 || view.columns?.length === 0;
  const { content, filter, pager } = isEmpty ? { content: drawNotice("Nothing to show.") } : draw(view, entries);
  const controls = [filter, drawActions(view.actions)].filter(Boolean);
  const heading = view.title ? createNode("h2", {}, view.title) : null;
  const top =
    (heading || controls.length > 0) && createNode("header", {}, heading, createNode("div.controls", {}, controls));
  return createNode("section.view", { "data-layout": view.layout }, top, content, pager);
}

function drawBlock(block) {
  const media = `data:${block.mimeType};base64,${block.data}`;
  if (block.type === "image") return createNode("img.picture", { alt: "An image from the tool", src: media });
  if (block.type === "audio") return createNode("audio", { controls: "", src: media });
  return createNode("p.text", {}, block.text ?? block.resource?.text ?? block.resource?.uri ?? block.uri);
}

function drawResult({ isError, content = [], structuredContent }) {
  // A failure's second block is JSON for the model.
  if (isError) return [createNode("p.text.failure", { role: "alert" }, content[0]?.text ?? "The call failed.")];
  const views = structuredContent?.views;
  const isView = (view) => Object.hasOwn(LAYOUTS, view?.layout);
  if (Array.isArray(views) && views.length && views.every(isView)) return views.map(drawView);
  return content.length ? content.map(drawBlock) : [drawNotice("Done.")];
}

const hostFonts = document.head.appendChild(createNode("style"));

function applyHostContext(changes) {
  const context = Object.assign(session.hostContext, changes);
  const { top = 0, right = 0, bottom = 0, left = 0 } = context.safeAreaInsets ?? {};
  applyTheme(context);
  formats = createFormats(context);
  hostFonts.textContent = context.styles?.css?.fonts ?? "";
  document.body.style.padding = `${top}px ${right}px ${bottom}px ${left}px`;
  for (const guest of frameChannels) guest.notify("ui/notifications/host-context-changed", changes);
}

const host = openChannel(() => parent, {
  "ui/notifications/tool-input": (params) => (toolInput = params),
  "ui/notifications/tool-result": (result) => {
    frameChannels.clear();
    main.replaceChildren(...drawResult(result));
  },
  "ui/notifications/tool-cancelled": () => main.replaceChildren(drawNotice("The call was cancelled.")),
  "ui/notifications/host-context-changed": applyHostContext,
  "ui/resource-teardown": () => ({}),
  ping: () => ({}),
});

session = await host.request("ui/initialize", {
  protocolVersion: "2026-01-26",
  appInfo: { name: "flowops", version: settings.version },
  appCapabilities: {},
});
applyHostContext((session.hostContext ??= {}));
host.notify("ui/notifications/initialized");
reportHeight(host);
