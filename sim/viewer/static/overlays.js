// Paints the overlays. They are data: an element with `data-tool` shows while that tool's animation runs.
//
//   data-resident                     It stays while the animation is idle, and only lights up.
//   data-effect, data-when            Its effects, and for which payload they play: `level=danger`, or `emphasis`.
//   data-lead                         Its effects run this many milliseconds ahead.
//   data-if, data-unless              It is drawn only for such a payload, or not for it: `seats:seat=driver,weight<36`.
//   data-on                           It is lit for such a payload, and not by its animation.
//   data-text                         It shows this field.
//
// Of a badge:
//   data-fields, data-box             The fields that it shows, and its place on the drawing.
//   data-label, data-idle             A label in place of the tool's, and its text while idle.
//   data-icon, data-icon-by           Its icon, and a field whose value picks another.
//   data-icon-effect, data-icon-when  The effects of its icon alone.
//   data-tone                         The severity whose colour the tool takes if it has none.

import { buildBadge, paintBadge, plainBadge } from "./badges.js";
import { setAttribute, setText } from "./dom.js";
import { combined } from "./effects.js";
import { lookAt } from "./look.js";
import { countOf, pick } from "./selectors.js";
import { valueText } from "./words.js";

const DIRECTED = "[data-effect], [data-if], [data-text]";

const isBadge = (part) => part.classList.contains("badge");

export class Overlays {
  /** It gives each tool the `tone` of its badge, so that the tool has one colour everywhere. */
  constructor(stage, tools) {
    const all = [...stage.querySelectorAll("[data-tool]")];
    this.overlays = tools.map((tool) => {
      const parts = all.filter((part) => part.dataset.tool === tool.name);
      if (!parts.some(isBadge)) parts.push(stage.querySelector(".system").appendChild(plainBadge(tool)));
      for (const badge of parts.filter(isBadge)) buildBadge(badge, tool);
      const { tone } = parts.find(isBadge).dataset;
      tool.tone = tone && Number(tone);
      return { tool, parts: parts.map((root) => ({ root, inside: [...root.querySelectorAll(DIRECTED)] })) };
    });
    // A recording made with other tools may lack some of ours.
    for (const part of all) if (!tools.some((tool) => tool.name === part.dataset.tool)) part.dataset.absent = "";
  }

  paint(clip, ms, paused, night) {
    for (const { tool, parts } of this.overlays) {
      const look = lookAt(clip, tool, ms, paused);
      for (const { root, inside } of parts) {
        const [resident, { on }] = ["resident" in root.dataset, root.dataset];
        setAttribute(root, "data-state", look.state);
        if (!resident && look.state === "idle") continue;
        const atMs = resident ? ms : look.shownMs;
        root.style.setProperty("--tone", look.colour);
        root.style.setProperty("--on-tone", look.onColour);
        root.style.setProperty("--on", (on ? share(on, look, ms) : look.presence).toFixed(3));
        root.style.setProperty("--strength", look.strength.toFixed(3));
        root.style.setProperty("--sure", look.opacity.toFixed(2));
        direct(root, tool, look, atMs, resident ? 1 : look.presence * (isBadge(root) ? 1 : look.opacity));
        for (const node of inside) direct(node, tool, look, atMs, 1);
        if (isBadge(root)) paintBadge(root, tool, look, look.payloads.at(atMs), night);
      }
    }
  }
}

/** From 0 to 1, as the selector comes to hold. */
function share(selector, look, ms) {
  if (!selector) return 1;
  if (selector === "emphasis") return Number(look.emphasis);
  return look.payloads.eased(ms, look.transitionMs, (payload) => countOf(selector, payload) > 0);
}

function direct(node, tool, look, ms, opacity) {
  const { effect, when, lead = 0, text, if: shownIf, unless } = node.dataset;
  const names = effect && share(when, look, look.shownMs) > 0 ? effect.split(" ") : [];
  const moved = combined(names, { ...look, ageMs: look.ageMs + Number(lead) });
  const chosen = share(shownIf, look, ms) * (unless ? 1 - share(unless, look, ms) : 1);
  node.style.opacity = (opacity * moved.opacity * chosen).toFixed(3);
  if (effect) {
    const { x, y, turn, scale } = moved;
    const still = !x && !y && !turn && scale === 1;
    node.style.transform = still ? "" : `translate(${x}px, ${y}px) rotate(${turn}deg) scale(${scale})`;
  }
  if (text) {
    const value = pick(text, look.payloads.at(ms));
    setText(node, value === undefined ? "" : valueText(value, tool.units[text]));
  }
}
