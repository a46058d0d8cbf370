// Paints the overlays. They are data: elements with `data-tool`, whose attributes docs/viewer.md explains.

import { buildBadge, paintBadge } from "./badges.js";
import { setAttribute, setText } from "./dom.js";
import { combined } from "./effects.js";
import { lookAt } from "./look.js";
import { countOf, pick } from "./selectors.js";
import { valueText } from "./words.js";

const DIRECTED = "[data-effect], [data-if], [data-text]";

export class Overlays {
  constructor(tools) {
    const all = [...document.querySelectorAll("[data-tool]")];
    this.overlays = tools.map((tool) => {
      const parts = all.filter((part) => part.dataset.tool === tool.name);
      const badge = buildBadge(tool, parts);
      return { tool, badge, parts: parts.map((root) => ({ root, inside: [...root.querySelectorAll(DIRECTED)] })) };
    });
    // A recording made with other tools may lack some of ours.
    for (const part of all) if (!tools.some((tool) => tool.name === part.dataset.tool)) part.dataset.absent = "";
  }

  paint(clip, ms) {
    for (const { tool, badge, parts } of this.overlays) {
      const look = lookAt(clip, tool.name, ms, badge.dataset.tone);
      for (const { root, inside } of parts) {
        const resident = "resident" in root.dataset;
        setAttribute(root, "data-state", look.state);
        if (!resident && look.state === "idle") continue;
        const atMs = resident ? ms : look.shownMs;
        root.style.setProperty("--tone", look.colour);
        root.style.setProperty("--on-tone", look.onColour);
        root.style.setProperty("--on", look.presence.toFixed(3));
        root.style.setProperty("--strength", look.strength.toFixed(3));
        root.style.setProperty("--sure", look.opacity.toFixed(2));
        direct(root, tool, look, atMs, resident ? 1 : look.presence * look.opacity);
        for (const node of inside) direct(node, tool, look, atMs, 1);
        if (root === badge) paintBadge(badge, tool, look, look.payloads.at(atMs));
      }
    }
  }
}

/** From 0 to 1, as the selector comes to hold. */
function share(selector, look, ms) {
  if (!selector) return 1;
  if (selector === "emphasis") return Number(look.emphasis);
  return look.payloads.eased(ms, (payload) => countOf(selector, payload) > 0);
}

function direct(node, tool, look, ms, opacity) {
  const { effect, when, lead = 0, text, if: shownIf } = node.dataset;
  const names = effect && share(when, look, look.shownMs) > 0 ? effect.split(" ") : [];
  const moved = combined(names, { ...look, ageMs: look.ageMs + Number(lead) });
  node.style.opacity = (opacity * moved.opacity * share(shownIf, look, ms)).toFixed(3);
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
