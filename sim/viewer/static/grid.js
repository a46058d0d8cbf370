// The grid of all tools, with their live values.

import { byId, element, fromTemplate, setAttribute, setText } from "./dom.js";
import { colourOf } from "./look.js";
import { fieldText, markOf, spaced } from "./words.js";

export class Grid {
  constructor(tools) {
    const groups = new Map();
    this.cards = tools.map((tool) => {
      const title = spaced(tool.group || "other");
      const key = `${tool.layer} ${title}`;
      if (!groups.has(key)) {
        groups.set(key, byId(`${tool.layer}-tools`).appendChild(element("section", "group")));
        groups.get(key).append(element("h3", "", title));
      }
      return cardOf(tool, groups.get(key));
    });
  }

  paint(clip, ms) {
    for (const { tool, node, values, status } of this.cards) {
      const [payload, running] = [clip.payloads(tool.name).at(ms), clip.animations(tool.name).at(ms)];
      const unused = tool.layer === "status" ? "not reported" : "not called";
      setText(status, running ? `${markOf(running.severity)} running`.trim() : payload ? "" : unused);
      setAttribute(node, "data-running", Boolean(running));
      node.style.setProperty("--tone", colourOf(running?.severity));
      for (const [field, value] of values) {
        setText(value, fieldText(tool, field, payload?.[field]));
        value.classList.toggle("list", Array.isArray(payload?.[field]) && payload[field].length > 0);
      }
    }
  }
}

function cardOf(tool, group) {
  const node = group.appendChild(fromTemplate("tool").firstElementChild);
  node.title = tool.description;
  setText(node.querySelector("h4"), tool.label);
  setText(node.querySelector("code"), tool.name);
  const values = tool.fields.map((field) => {
    const value = element("dd", "");
    node.querySelector("dl").append(element("dt", "", field), value);
    return [field, value];
  });
  return { tool, node, values, status: node.querySelector(".status") };
}
