// Builds the page from nodes. A string always becomes text, so nothing crawled is read as markup.

export function h(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child !== null && child !== false));
  return node;
}

// Changes only what differs, so that a refresh keeps the focus, a selection and a half-made click.
export function show(id, ...nodes) {
  patch(document.getElementById(id), [...h("div", {}, ...nodes).childNodes]);
}

function patch(parent, nodes) {
  const present = [...parent.childNodes];
  present.slice(nodes.length).forEach((node) => node.remove());
  nodes.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, [...node.childNodes]);
    else old.replaceWith(node);
  });
}

// Each column is [heading, class, the cell's content for an item].
export function table(items, empty, columns) {
  if (!items.length) return h("p", { class: "empty" }, empty);
  const headings = columns.map(([heading, style]) => h("th", { class: style }, heading));
  const row = (item) => h("tr", {}, columns.map(
    ([heading, style, cell]) => h("td", { class: style, "data-label": heading }, cell(item))));
  return h("div", { class: "scroll" },
    h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, items.map(row))));
}

export const number = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 1 });

export function duration(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  if (whole < 120) return `${whole} s`;
  if (whole < 7200) return `${Math.floor(whole / 60)} min`;
  return whole < 172800 ? `${Math.floor(whole / 3600)} h` : `${Math.floor(whole / 86400)} d`;
}
