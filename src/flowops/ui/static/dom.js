// DOM helpers. Children are always added as text or nodes, so nothing from a flow can become markup.

const flattenChildren = (children) => children.flat(Infinity).filter(Boolean);

function configure(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...flattenChildren(children));
  return element;
}

/** Create an element, hyperscript style: `h("a.card.wide", {href}, "text")`. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return configure(document.createElement(tag), { class: classes.join(" ") || null, ...attributes }, children);
}

export function makeSvg(tag, attributes = {}, ...children) {
  return configure(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...flattenChildren(children));
  return element;
}

export const formatCount = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
