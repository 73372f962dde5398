// DOM helpers. Data only ever becomes a text node or an attribute, never markup.

/** `name` is a tag with optional classes, as in "td.number". Null and false children are skipped. */
function createNode(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(key.slice("on".length), value);
    else if (value != null) node.setAttribute(key, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

function drawNotice(text) {
  return createNode("p.notice", { role: "status" }, text);
}

/** Create a button that honors `aria-disabled`, since `disabled` would drop keyboard focus. */
function drawButton(name, attributes, label, onPress) {
  const onclick = ({ currentTarget }) => currentTarget.ariaDisabled !== "true" && onPress(currentTarget);
  return createNode(`button.${name}`, { type: "button", ...attributes, onclick }, label);
}

/** Create a link that the host opens. Return only `label` unless `url` is http, https or mailto. */
function drawLink(label, url) {
  if (typeof url !== "string" || !/^(https?:\/\/|mailto:)/i.test(url) || !URL.canParse(url)) return label;
  const onclick = async (event) => {
    event.preventDefault();
    const { isError } = await host.request("ui/open-link", { url }).catch(() => ({ isError: true }));
    if (isError) showNote(event.target, `Open this address yourself: ${url}`);
  };
  return createNode("a", { href: url, title: url, rel: "noopener noreferrer", onclick }, label);
}

const COLLAPSED_LENGTH = 200;

function drawCollapsible(text) {
  if (text.length <= COLLAPSED_LENGTH * 1.25) return text;
  const start = `${text
    .slice(0, COLLAPSED_LENGTH)
    .replace(/[\uD800-\uDBFF]$/, "")
    .trimEnd()}…`;
  const content = createNode("span", {}, start);
  const toggle = drawButton("fold", { "aria-expanded": false }, "More", () => {
    const open = toggle.ariaExpanded !== "true";
    toggle.ariaExpanded = open;
    toggle.textContent = open ? "Less" : "More";
    content.textContent = open ? text : start;
  });
  return createNode("span", {}, content, " ", toggle);
}
