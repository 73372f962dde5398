// The `html` layout: a custom page in a nested iframe, for which this page acts as the MCP Apps host.

const frameChannels = new Set();
const MAX_GUEST_HEIGHT = 4000;

function drawFrame({ page, data, title }) {
  // An action's result may refer to another tool's page, which this resource does not contain.
  if (!Object.hasOwn(settings.pages, page))
    return { content: createNode("pre.text", {}, JSON.stringify(data, null, 2)) };

  const frame = createNode("iframe.page", { title: title || "View", sandbox: "allow-scripts" });
  const channel = openChannel(() => frame.contentWindow, {
    "ui/initialize": () => ({ ...session, hostCapabilities: { openLinks: {}, serverTools: {} } }),
    "ui/notifications/initialized": () => {
      const structuredContent = isNested(data) && !Array.isArray(data) ? data : { data };
      channel.notify("ui/notifications/tool-input", toolInput);
      channel.notify("ui/notifications/tool-result", { content: [], structuredContent });
    },
    "ui/notifications/size-changed": ({ height }) => {
      if (height >= 0) frame.style.height = `${Math.min(height, MAX_GUEST_HEIGHT)}px`;
    },
    "tools/call": (params) => host.request("tools/call", params),
    "ui/open-link": (params) => host.request("ui/open-link", params),
    ping: () => ({}),
  });
  frameChannels.add(channel);

  const initialState = JSON.stringify(JSON.stringify({ data, context: session.hostContext })).replaceAll(
    "<",
    "\\u003c",
  );
  const script = `window.flowops = JSON.parse(${initialState}); ${settings.guestScript}`;
  frame.srcdoc = `<style>${settings.guestStyle}</style><script>${script}<\/script>${settings.pages[page]}`;
  return { content: frame };
}
