// The few ways in which the page is changed. Text only ever goes in through textContent.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

/** A function that gives the element with a class inside `root`. */
export function partsOf(root) {
  const found = {};
  return (name) => {
    found[name] ??= root.querySelector(`.${name}`);
    return found[name];
  };
}

export const option = (value, text = value) => Object.assign(element("option", "", text), { value });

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

/** Says what went wrong or, with no error, takes that back. */
export function complain(error) {
  setText(byId("notice"), error?.message ?? "");
}
