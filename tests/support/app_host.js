// The host side of MCP Apps, built on the official AppBridge. app_host.py bundles and drives it.
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** Build the Content Security Policy that the specification derives from a resource's metadata. */
function buildContentSecurityPolicy({ resourceDomains = [] } = {}) {
  const domains = resourceDomains.join(" ");
  return `default-src 'none'; script-src 'self' 'unsafe-inline' ${domains}; style-src 'self' 'unsafe-inline' ${domains};
    img-src 'self' data: ${domains}; media-src 'self' data: ${domains}; font-src 'self' ${domains};
    connect-src 'none'; frame-src 'none'; object-src 'none'; base-uri 'self'`;
}

window.mount = async (resource, hostContext) => {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = "display: block; width: 100%; border: 0";
  document.body.style.margin = 0;
  document.body.replaceChildren(frame);

  const capabilities = { openLinks: {}, serverTools: {} };
  const bridge = new AppBridge(null, { name: "test host", version: "1" }, capabilities, { hostContext });
  Object.assign(window, { bridge, openedUrls: [], calls: [], callBarrier: null });
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  bridge.onopenlink = async ({ url }) => openedUrls.push(url) && {};
  bridge.oncalltool = async ({ name, arguments: args }) => {
    calls.push([name, args]);
    await callBarrier;
    return JSON.parse(await window.callTool(name, JSON.stringify(args)));
  };
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  const policy = buildContentSecurityPolicy(resource._meta.ui.csp);
  frame.srcdoc = `<meta http-equiv="Content-Security-Policy" content="${policy}">${resource.text}`;
  await initialized;
};
