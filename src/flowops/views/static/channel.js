// JSON-RPC with another window, and the theme and size handling that every framed page needs.

/** `handlers` maps a method to a function. Its return value is the request's result. */
function openChannel(peer, handlers) {
  const pending = new Map();
  let lastId = 0;
  const post = (message) => peer()?.postMessage({ jsonrpc: "2.0", ...message }, "*");

  async function handleRequest({ id, method, params }) {
    const isKnown = Object.hasOwn(handlers, method);
    if (id === undefined) return isKnown && handlers[method](params ?? {});
    if (!isKnown) return post({ id, error: { code: -32601, message: `Unknown method ${method}` } });
    try {
      post({ id, result: (await handlers[method](params ?? {})) ?? {} });
    } catch (error) {
      post({ id, error: { code: -32603, message: error.message } });
    }
  }

  addEventListener("message", ({ source, data }) => {
    if (!source || source !== peer() || data?.jsonrpc !== "2.0") return;
    if (data.method) return handleRequest(data);
    const request = pending.get(data.id);
    pending.delete(data.id);
    if (data.error) request?.reject(new Error(data.error.message));
    else request?.resolve(data.result);
  });

  return {
    notify: (method, params = {}) => post({ method, params }),
    request: (method, params) =>
      new Promise((resolve, reject) => {
        // A custom page may also run an MCP Apps library, whose request ids are numbers.
        const id = `flowops-${++lastId}`;
        pending.set(id, { resolve, reject });
        post({ id, method, params });
      }),
  };
}

function applyTheme({ theme, styles }) {
  const root = document.documentElement;
  if (theme) root.style.colorScheme = root.dataset.theme = theme;
  if (!styles?.variables) return;
  for (const name of [...root.style]) if (name.startsWith("--")) root.style.removeProperty(name);
  for (const [name, value] of Object.entries(styles.variables)) root.style.setProperty(name, value ?? "");
}

function reportHeight(channel) {
  const root = document.documentElement;
  let [justResized, lastExcess] = [false, 0];
  addEventListener("resize", () => {
    justResized = true;
    setTimeout(() => (justResized = false));
  });
  new ResizeObserver(() => {
    const height = Math.ceil(root.getBoundingClientRect().height);
    const excess = height - innerHeight;
    // A page of 100vh plus padding always exceeds its frame by the same amount, so it would grow indefinitely.
    if (!(justResized && excess > 0 && excess === lastExcess))
      channel.notify("ui/notifications/size-changed", { height });
    lastExcess = excess;
  }).observe(root);
}
