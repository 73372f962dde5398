// The `stat-card` layout.

/** The sign gives the direction, so "+4%", "4%" and -12 all work. */
function drawChange(change) {
  if (isBlank(change)) return null;
  const text = (typeof change === "number" && change > 0 ? "+" : "") + formatNumber(change);
  const sign = /^[\d.,]+ ?%?$/.test(text) ? "+" : text[0];
  const direction = /^[^1-9]*$/.test(asText(change)) ? "flat" : { "+": "up", "-": "down", "−": "down" }[sign];
  return createNode(`p.change.${direction ?? "flat"}`, {}, text);
}

function drawStat({ item: stat, actions }) {
  const valueText = isBlank(stat.value) ? "–" : formatNumber(stat.value);
  return createNode(
    "li.stat",
    {},
    createNode("p.label", {}, drawCollapsible(asText(stat.label))),
    createNode(valueText.length > 12 ? "p.figure.lengthy" : "p.figure", {}, drawCollapsible(valueText)),
    drawChange(stat.change),
    drawActions(actions),
  );
}

function drawStats(_, entries) {
  const content = createNode("ul.stats");
  const getSearchText = ({ label }) => asText(label);
  return {
    content,
    ...createPagedList(content, entries, { size: 12, noun: "figures", draw: drawStat, getSearchText }),
  };
}
