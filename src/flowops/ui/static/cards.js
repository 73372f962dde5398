// The start page: a searchable card for each flow.

import { getJson } from "./api.js";
import { fill, formatCount, h } from "./dom.js";
import { drawIcon } from "./icons.js";
import { drawFindingCounts, drawFindings, drawWarningIcon } from "./widgets.js";

const BATCH_SIZE = 30;
let lastSearch = "";

const normalizeText = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function drawCard(flow) {
  const link = h("a", { href: `#/flows/${encodeURIComponent(flow.id)}` }, flow.name);
  const drawNames = (label, names) =>
    names.length > 0 && h("p.served", {}, `${label}: `, h("code", {}, names.join(", ")));
  return h(
    "article.card",
    {},
    h("header", {}, h("h2", {}, link), flow.no_trigger && drawWarningIcon(flow.no_trigger)),
    h("p.description", {}, flow.description),
    drawNames("MCP Tools", flow.tools),
    drawNames("MCP Prompts", flow.prompts),
    h(
      "footer",
      {},
      h("span.path", {}, flow.path),
      drawFindingCounts(flow),
      flow.writes && h("span.tag.writes", {}, "writes"),
      flow.steps > 0 && h("span.tag", {}, formatCount(flow.steps, "step")),
    ),
  );
}

export class CardsPage {
  #flows = [];
  #matches = [];
  #name = h("h1");
  #total = h("p.total", { role: "status" });
  #findings = h("div.stack");
  #grid = h("div.cards");
  #sentinel = h("div.end");
  #search = h("input", {
    type: "search",
    placeholder: "Search flows and tools",
    "aria-label": "Search flows and tools",
    value: lastSearch,
    oninput: () => this.#filter(BATCH_SIZE),
  });
  // Cards are rendered in batches as they approach the viewport, so the cost is independent of the flow count.
  #endObserver = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && this.#showMore(BATCH_SIZE), {
    rootMargin: "800px",
  });

  element = h(
    "div.cards-page",
    {},
    h(
      "header.bar",
      {},
      h("img", { src: "logo.svg", alt: "flowops", width: 26, height: 26 }),
      this.#name,
      h("label.search", {}, drawIcon("search"), this.#search),
    ),
    h("main", {}, this.#findings, this.#total, this.#grid, this.#sentinel),
  );

  async refresh() {
    const project = await getJson("/api/project");
    this.revision = project.revision;
    document.title = `${project.name} · flowops`;
    this.#name.textContent = project.name;
    this.#flows = project.flows.map((flow) => ({
      ...flow,
      words: normalizeText([flow.name, flow.path, flow.description, ...flow.tools, ...flow.prompts].join(" ")),
    }));
    fill(this.#findings, drawFindings(project.findings));
    this.#filter(Math.max(BATCH_SIZE, this.#grid.childElementCount));
  }

  dispose() {
    this.#endObserver.disconnect();
  }

  #filter(minCount) {
    lastSearch = this.#search.value;
    const words = normalizeText(lastSearch).split(/\s+/);
    this.#matches = this.#flows.filter((flow) => words.every((word) => flow.words.includes(word)));
    const tools = this.#matches.reduce((sum, flow) => sum + flow.tools.length, 0);
    const emptyMessage = this.#flows.length
      ? `No flow matches “${lastSearch}”.`
      : "No flows yet. Add a YAML file under flows/ and it appears here.";
    this.#total.textContent = this.#matches.length
      ? `${formatCount(this.#matches.length, "flow")} · ${formatCount(tools, "tool")}`
      : emptyMessage;
    fill(this.#grid);
    this.#showMore(minCount);
  }

  #showMore(number) {
    const shown = this.#grid.childElementCount;
    this.#grid.append(...this.#matches.slice(shown, shown + number).map(drawCard));
    this.#endObserver.disconnect();
    if (shown + number < this.#matches.length) this.#endObserver.observe(this.#sentinel);
  }
}
