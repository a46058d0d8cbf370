// The grid of all tools, with their live values.

import { element, fromTemplate, setAttribute, setText } from "./dom.js";
import { colourOf } from "./look.js";
import { fieldText, markOf, spaced, subjectOf } from "./words.js";

export class Grid {
  constructor(root, tools) {
    const groups = new Map();
    this.cards = tools.map((tool) => {
      const title = spaced(tool.group || "other");
      const key = `${tool.layer} ${title}`;
      if (!groups.has(key)) {
        groups.set(key, root.querySelector(`.${tool.layer}-tools`).appendChild(element("section", "group")));
        groups.get(key).append(element("h3", "", title));
      }
      return cardOf(tool, groups.get(key));
    });
  }

  paint(clip, ms) {
    for (const { tool, node, values, status } of this.cards) {
      const [payload, running] = [clip.payloads(tool.name).at(ms), clip.animations(tool.name).at(ms)];
      const [lit, unused] = tool.layer === "status" ? [tool.label, "not reported"] : ["running", "not called"];
      const idle = tool.left_out ? "left out of this file" : payload ? "" : unused;
      setText(status, running ? `${markOf(running.severity)} ${lit}`.trim() : idle);
      setAttribute(node, "data-running", Boolean(running));
      node.style.setProperty("--tone", colourOf(tool, running?.severity));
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
  setText(node.querySelector("h4"), tool.layer === "status" ? subjectOf(tool) : tool.label);
  setText(node.querySelector("code"), tool.name);
  const values = tool.fields.map((field) => {
    const value = element("dd", "");
    node.querySelector("dl").append(element("dt", "", field), value);
    return [field, value];
  });
  return { tool, node, values, status: node.querySelector(".status") };
}
