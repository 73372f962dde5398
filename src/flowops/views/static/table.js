// The `table` layout.

const getLinkLabel = (value) => asText(isNested(value) && "url" in value ? value.label || value.url : value);

// `rank` is a number to sort by, or NaN to sort by the text.
const CELL_TYPES = {
  text: { text: asText, rank: (value) => (typeof value === "number" ? value : NaN), draw: drawCollapsible },
  number: { rank: parseNumber, draw: drawCollapsible },
  date: { text: formatDate, rank: parseDate, draw: drawCollapsible },
  badge: { text: asText, rank: () => NaN, draw: (_, value) => drawBadges(value) },
  link: { text: getLinkLabel, rank: () => NaN, draw: (text, value) => drawLink(text, value?.url ?? value) },
};

const getCellValue = (row, column) => (Object.hasOwn(row, column.key) ? row[column.key] : null);

/** Sort stably by `column`, with blank cells last in both directions. */
function sortEntries(entries, column, direction) {
  const { text, rank } = column;
  // Cached in the last sort order, so that reversing takes few comparisons.
  column.keyed ??= entries.map((entry) => {
    const value = getCellValue(entry.item, column);
    const number = rank(value);
    const group = isBlank(value) ? 2 : Number.isNaN(number) ? 1 : 0;
    return { entry, group, number, text: group === 1 ? text(value) : "" };
  });
  const compare = (a, b) =>
    a.group ? formats.collator.compare(a.text, b.text) : (a.number > b.number) - (a.number < b.number);
  return column.keyed.sort((a, b) => a.group - b.group || direction * compare(a, b)).map(({ entry }) => entry);
}

/** Extend `column` with its type's functions, and a style and number format derived from its values. */
function resolveColumn(column, entries) {
  const values = entries.map(({ item }) => getCellValue(item, column)).filter((value) => !isBlank(value));
  const resolved = { ...column, ...CELL_TYPES[column.type], style: column.type };
  if (column.type === "number") return { ...resolved, text: createAlignedFormatter(values) };
  if (column.type !== "text") return resolved;
  if (values.length && values.every((value) => typeof value === "number")) return { ...resolved, style: "number" };
  return { ...resolved, style: values.some((value) => asText(value).length > 24) ? "long" : "short" };
}

function drawTable(view, entries) {
  const columns = view.columns.map((column) => resolveColumn(column, entries));
  const hasActions = entries.some(({ actions }) => actions?.length);

  function draw({ item, actions }) {
    const cells = columns.map((column) => {
      const value = getCellValue(item, column);
      return createNode(`td.${column.style}-cell`, {}, column.draw(column.text(value), value));
    });
    return createNode("tr", {}, cells, hasActions && createNode("td.action-cell", {}, drawActions(actions)));
  }

  const joinRawAndFormatted = (value, column) => `${asText(value)} ${column.text(value)}`;
  const getSearchText = (row) =>
    columns.map((column) => joinRawAndFormatted(getCellValue(row, column), column)).join(" ");
  const body = createNode("tbody");
  const list = createPagedList(body, entries, { size: 10, noun: "rows", draw, getSearchText });

  function sort(column, heading) {
    const order = { ascending: "descending", descending: null, none: "ascending" }[heading.ariaSort ?? "none"];
    for (const other of headings) other.ariaSort = other === heading ? order : null;
    list.reorder(order ? sortEntries(entries, column, order === "ascending" ? 1 : -1) : entries);
  }

  const headings = columns.map((column) => {
    const sorter = drawButton("sort", {}, column.header, () => sort(column, sorter.parentElement));
    return createNode(`th.${column.style}-cell`, { scope: "col" }, sorter);
  });
  const actionHeading = hasActions && createNode("th", { scope: "col", "aria-label": "Actions" });
  const table = createNode("table", {}, createNode("thead", {}, createNode("tr", {}, headings, actionHeading)), body);
  const scroller = createNode(
    "div.scroller",
    { role: "group", "aria-label": view.title || "Table", tabindex: 0 },
    table,
  );
  return { content: scroller, ...list };
}
