// Every tool has one badge: an icon, its label, its chief values, and the mark of its severity.

import { byId, element, fromTemplate, setAttribute, setText } from "./dom.js";
import { pick } from "./selectors.js";
import { markOf, valueText } from "./words.js";

/** Fills the tool's badge, or gives a plain one to a tool that the drawings do not know. */
export function buildBadge(tool, parts) {
  let badge = parts.find((part) => part.classList.contains("badge"));
  if (!badge) {
    badge = element("div", "badge");
    Object.assign(badge.dataset, { tool: tool.name, icon: "tool", resident: "", fields: tool.fields.join(" ") });
    byId("system").append(badge);
    parts.push(badge);
  }
  badge.prepend(fromTemplate("badge"));
  badge.title = tool.label;
  setText(badge.querySelector(".label"), tool.label);
  const { iconEffect, iconWhen, box } = badge.dataset;
  if (iconEffect) Object.assign(badge.querySelector(".icon").dataset, { effect: iconEffect, when: iconWhen ?? "" });
  if (box) placeIn(badge, box.split(" ").map(Number));
  return badge;
}

/** The box is in the units of the drawing that the badge lies on. */
function placeIn(badge, [left, top, width = 28, height = 28]) {
  const drawing = badge.parentElement.querySelector(":scope > svg").viewBox.baseVal;
  const [across, down] = [(it) => `${(100 * it) / drawing.width}%`, (it) => `${(100 * it) / drawing.height}%`];
  Object.assign(badge.style, { left: across(left), top: down(top), width: across(width), height: down(height) });
}

export function paintBadge(badge, tool, look, payload) {
  const { icon, iconBy, fields } = badge.dataset;
  const [variant] = [iconBy && pick(iconBy, payload)].flat();
  setAttribute(badge.querySelector("use"), "href", `#${(byId(`icon-${variant}`) ?? byId(`icon-${icon}`)).id}`);
  setText(badge.querySelector(".value"), fields ? valuesText(fields, tool, payload) : stateText(tool, look, payload));
  setText(badge.querySelector(".mark"), markOf(look.severity));
}

function valuesText(fields, tool, payload) {
  const known = fields.split(" ").filter((field) => pick(field, payload) !== undefined);
  return known.map((field) => valueText(pick(field, payload), tool.units[field])).join(" · ") || "–";
}

function stateText(tool, look, payload) {
  const lit = look.state !== "idle";
  if (tool.layer === "action") return lit ? "on" : "off";
  return payload ? (lit ? "yes" : "no") : "–";
}
