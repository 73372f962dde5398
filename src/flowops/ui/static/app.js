// Route the URL to a page, and refresh the page when files change.

import { authenticate, getJson, postJson } from "./api.js";
import { CardsPage } from "./cards.js";
import { fill, h } from "./dom.js";
import { FlowPage } from "./flow.js";
import { drawButton, drawNotice, showToast } from "./widgets.js";

const RETRY_MS = 1000;
const CONNECTION_ERROR = "The server is not responding. Is flowops ui still running?";
const banner = document.getElementById("banner");
let page;

function reportError(error) {
  const message = error instanceof TypeError ? CONNECTION_ERROR : error.message;
  fill(banner, drawNotice("error", message));
}

async function routePage() {
  await authenticate().catch(reportError);
  const flow = location.hash.match(/^#\/flows\/(.+)/);
  page?.dispose();
  page = flow ? new FlowPage(new URLSearchParams(`id=${flow[1]}`).get("id")) : new CardsPage();
  fill(document.getElementById("page"), page.element);
  await page.refresh().catch(reportError);
}

function showStatus({ lock_is_stale }) {
  const updateLock = () => postJson("/api/lock", {}).catch((error) => showToast(error.message));
  const message = h(
    "p",
    {},
    h("code", {}, "flowops.lock"),
    " no longer matches the flows. ",
    drawButton("Update the lock", updateLock, { variant: "link" }),
  );
  fill(banner, lock_is_stale && drawNotice("warning", message));
}

// A browser opens at most six connections to a server, so a hidden tab closes its long poll.
async function pollChanges() {
  let revision = "";
  for (;;) {
    const controller = new AbortController();
    const visibilityChange = new Promise((resolve) =>
      document.addEventListener("visibilitychange", () => resolve(null), { signal: controller.signal }),
    );
    try {
      const change = document.hidden
        ? visibilityChange
        : getJson("/api/changes", { after: revision }, controller.signal);
      const status = await Promise.race([visibilityChange, change]);
      if (status) {
        showStatus(status);
        if (status.revision !== page.revision) await page.refresh(status.revision);
        revision = status.revision;
      }
    } catch (error) {
      reportError(error);
      revision = "";
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    controller.abort();
  }
}

addEventListener("hashchange", ({ oldURL, newURL }) => {
  if (!page?.isDirty?.()) return routePage();
  history.pushState(null, "", oldURL);
  page.runAfterDiscard(() => {
    history.replaceState(null, "", newURL);
    routePage();
  });
});
addEventListener("keydown", (event) => event.key === "Escape" && !event.isComposing && page?.dismiss?.());
addEventListener("beforeunload", (event) => page?.isDirty?.() && event.preventDefault());
await routePage();
pollChanges();
