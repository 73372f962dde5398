// Pagination and filtering of long lists.

/** `entries` are {item, actions}. `draw` creates an entry's element; the filter matches `getSearchText`. */
function createPagedList(container, entries, { size, noun, draw, getSearchText }) {
  let [ordered, matching, start] = [entries, entries, 0];
  const position = createNode("span.position", { role: "status" });
  const previous = drawButton("quiet", {}, "Previous", () => showPage(start - size));
  const next = drawButton("quiet", {}, "Next", () => showPage(start + size));
  const filter = createNode("input.filter", { type: "search", placeholder: "Filter", "aria-label": `Filter ${noun}` });
  filter.addEventListener("input", () => reorder(ordered));

  function showPage(from) {
    const end = Math.min(from + size, matching.length);
    const [first, last, total] = [from + 1, end, matching.length].map(formatNumber);
    start = from;
    position.textContent = matching.length ? `${first}–${last} of ${total} ${noun}` : `No ${noun} match`;
    previous.ariaDisabled = from === 0;
    next.ariaDisabled = end === matching.length;
    // Elements are cached, so that a pending call and its result survive sorting and paging.
    const nodes = matching.slice(from, end).map((entry) => (entry.node ??= draw(entry)));
    container.replaceChildren(
      ...nodes.flatMap((node) => (node.matches("tr") && node.resultPanel ? [node, node.resultPanel] : node)),
    );
  }

  function reorder(all) {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matches = (entry) =>
      words.every((word) => (entry.text ??= getSearchText(entry.item).toLowerCase()).includes(word));
    ordered = all;
    matching = all.filter(matches);
    showPage(0);
  }

  showPage(0);
  const isLong = entries.length > size;
  const pager = createNode("nav.pager", { "aria-label": `Pages of ${noun}` }, position, previous, next);
  return { reorder, filter: isLong && filter, pager: isLong && pager };
}
