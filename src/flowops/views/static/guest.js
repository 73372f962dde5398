// Runs first in a custom page: completes `window.flowops`, applies the theme and reports the height.

const hostChannel = openChannel(() => parent, {
  "ui/notifications/host-context-changed": (changes) => {
    applyTheme(Object.assign(flowops.context, changes));
    dispatchEvent(new Event("flowops:context"));
  },
});

flowops.callTool = (name, args = {}) => hostChannel.request("tools/call", { name, arguments: args });
flowops.openLink = (url) => hostChannel.request("ui/open-link", { url });

// Following a link would replace the page, so the host opens it.
addEventListener("click", (event) => {
  const href = event.target.closest?.("a[href]")?.getAttribute("href");
  if (href == null || event.defaultPrevented) return;
  event.preventDefault();
  if (href.startsWith("#")) document.getElementById(decodeURIComponent(href.slice(1)))?.scrollIntoView();
  else if (/^(https?:\/\/|mailto:)/i.test(href)) flowops.openLink(href);
});

applyTheme(flowops.context);
reportHeight(hostChannel);
