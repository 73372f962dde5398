// The host's side of MCP Apps: shows a view in a sandboxed frame, as a chat client would.

import { h } from "./dom.js";

const PROTOCOL = "2026-01-26";
const MAX_HEIGHT = 640;
const darkMode = matchMedia("(prefers-color-scheme: dark)");
const VARIABLES = {
  "--color-background-primary": "--surface",
  "--color-text-primary": "--text",
  "--color-text-secondary": "--muted",
  "--font-sans": "--sans",
  "--font-mono": "--mono",
};

function getThemeContext() {
  const style = getComputedStyle(document.documentElement);
  const variables = Object.entries(VARIABLES).map(([name, source]) => [name, style.getPropertyValue(source)]);
  return { theme: darkMode.matches ? "dark" : "light", styles: { variables: Object.fromEntries(variables) } };
}

function openLink({ url }) {
  if (!/^(https?:\/\/|mailto:)/i.test(url)) return { isError: true };
  open(url, "_blank", "noopener,noreferrer");
  return {};
}

/** Create the view's iframe. Its origin is opaque, so it can access neither this page nor the token. */
export function mountView({ url, input, result, callTool, signal }) {
  const frame = h("iframe.view", { src: url, sandbox: "allow-scripts", title: "View" });
  // A view gets plain numbers, as it would from a chat client.
  const send = (message) =>
    frame.contentWindow?.postMessage(JSON.parse(JSON.stringify({ jsonrpc: "2.0", ...message })), "*");
  const handlers = new Map(
    Object.entries({
      "ui/initialize": () => ({
        protocolVersion: PROTOCOL,
        hostInfo: { name: "flowops ui", version: "1" },
        hostCapabilities: { openLinks: {}, serverTools: {} },
        hostContext: {
          ...getThemeContext(),
          displayMode: "inline",
          locale: navigator.language,
          containerDimensions: { maxHeight: MAX_HEIGHT },
        },
      }),
      "ui/notifications/initialized": () => {
        send({ method: "ui/notifications/tool-input", params: { arguments: input } });
        send({ method: "ui/notifications/tool-result", params: result });
      },
      "ui/notifications/size-changed": ({ height }) => (frame.style.height = `${Math.min(height, MAX_HEIGHT)}px`),
      "ui/open-link": openLink,
      "tools/call": (params) => callTool(params.name, params.arguments ?? {}),
      ping: () => ({}),
    }),
  );

  async function receive({ source, data }) {
    if (source !== frame.contentWindow || typeof data?.method !== "string") return;
    const reply = (response) => "id" in data && send({ id: data.id, ...response });
    if (!handlers.has(data.method))
      return reply({ error: { code: -32601, message: `${data.method} is not supported` } });
    try {
      reply({ result: await handlers.get(data.method)(data.params ?? {}) });
    } catch (error) {
      reply({ error: { code: -32000, message: error.message } });
    }
  }

  addEventListener("message", receive, { signal });
  darkMode.addEventListener(
    "change",
    () => send({ method: "ui/notifications/host-context-changed", params: getThemeContext() }),
    { signal },
  );
  return frame;
}
