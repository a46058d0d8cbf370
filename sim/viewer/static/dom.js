// The few ways in which the page is changed. Text only ever goes in through textContent.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

export const fromTemplate = (id) => byId(id).content.cloneNode(true);

/** Writing the same text again would cost a layout, and drop the user's selection. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function setAttribute(node, name, value) {
  if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
}

export function setShown(node, shown) {
  setAttribute(node, "display", shown ? "inline" : "none");
}

/** Put a part of a drawing at a point, or hide it if that is no point. */
export function place(node, x, y, more = "") {
  const known = Number.isFinite(x + y);
  setShown(node, known);
  if (known) setAttribute(node, "transform", `translate(${x.toFixed(2)} ${y.toFixed(2)}) ${more}`);
}

export function complain(error) {
  setText(byId("notice"), error.message);
}
