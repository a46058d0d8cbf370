// Every tool has a badge: an icon, its label, its chief values, and the mark of its severity.

import { byId, element, fromTemplate, setAttribute, setText } from "./dom.js";
import { pick } from "./selectors.js";
import { markOf, valueText } from "./words.js";

/** For a tool that the drawings do not know. */
export function plainBadge(tool) {
  const badge = element("div", "badge");
  Object.assign(badge.dataset, { tool: tool.name, icon: "tool", resident: "", fields: tool.fields.join(" ") });
  return badge;
}

export function buildBadge(badge, tool) {
  const { iconEffect, iconWhen, box, label = tool.label } = badge.dataset;
  badge.prepend(fromTemplate("badge"));
  badge.title = tool.label;
  setText(badge.querySelector(".label"), label);
  if (iconEffect) Object.assign(badge.querySelector(".icon").dataset, { effect: iconEffect, when: iconWhen ?? "" });
  if (box) placeIn(badge, box.split(" ").map(Number));
}

/** The box is in the units of the drawing that the badge lies on. */
function placeIn(badge, [left, top, width = 28, height = 28]) {
  const drawing = badge.closest(".card").querySelector(".picture > svg").viewBox.baseVal;
  const [across, down] = [(it) => `${(100 * it) / drawing.width}%`, (it) => `${(100 * it) / drawing.height}%`];
  const box = {
    left: across(left - drawing.x),
    top: down(top - drawing.y),
    width: across(width),
    height: down(height),
  };
  for (const [name, share] of Object.entries(box)) badge.style.setProperty(`--${name}`, share);
}

export function paintBadge(badge, tool, look, payload, night) {
  const { icon, iconBy } = badge.dataset;
  const [variant] = [iconBy && pick(iconBy, payload)].flat();
  const symbol = [night && `${variant}-night`, variant, icon].map((it) => byId(`icon-${it}`)).find(Boolean);
  setAttribute(badge.querySelector("use"), "href", `#${symbol.id}`);
  setText(badge.querySelector(".value"), textOf(badge.dataset, tool, look, payload));
  setText(badge.querySelector(".mark"), markOf(look.severity));
}

function textOf({ fields, idle, on }, tool, look, payload) {
  const isAction = tool.layer === "action";
  const lit = on ? pick(on, payload) : look.state !== "idle";
  if (tool.left_out || !(payload || isAction)) return "–";
  if (idle && !lit) return idle;
  if (!fields) return isAction ? (lit ? "on" : "off") : lit ? "yes" : "no";
  const known = fields.split(" ").filter((field) => pick(field, payload) !== undefined);
  return known.map((field) => valueText(pick(field, payload), tool.units[field])).join(" · ") || "–";
}
