// The log of calls and events up to now, newest first, and the times that are worth a jump.

import { byId, fromTemplate, setText } from "./dom.js";
import { read } from "./source.js";
import { countUpTo } from "./track.js";
import { clockText, pairsText } from "./words.js";

const MOST_ROWS = 100;

export class Log {
  #entries = [];
  #times = [];
  #marks = [];
  #rows = new Map();

  constructor(tools, clock) {
    Object.assign(this, { tools, clock });
  }

  async load(episode) {
    ({ entries: this.#entries, marks_ms: this.#marks } = await read(`${episode}/log`));
    this.#times = this.#entries.map((entry) => entry.t_ms);
    this.count = undefined;
    byId("log").setAttribute("aria-busy", false);
    this.clock.onChange();
  }

  markAfter(ms) {
    return this.#marks[countUpTo(this.#marks, ms)];
  }

  markBefore(ms) {
    return this.#marks[countUpTo(this.#marks, ms - 1) - 1];
  }

  paint(ms) {
    const count = countUpTo(this.#times, ms);
    if (count === this.count) return;
    this.count = count;
    setText(byId("log-count"), `${count.toLocaleString("en")} of ${this.#entries.length.toLocaleString("en")}`);
    const first = Math.max(count - MOST_ROWS, 0);
    // Rows that stay are left in place, so that one that has the focus keeps it.
    for (const [index, row] of this.#rows) {
      if (index >= first && index < count) continue;
      row.remove();
      this.#rows.delete(index);
    }
    for (let index = first; index < count; index++) {
      if (this.#rows.has(index)) continue;
      this.#rows.set(index, this.#rowOf(this.#entries[index]));
      byId("log").insertBefore(this.#rows.get(index), this.#rows.get(index - 1) ?? null);
    }
  }

  #rowOf(entry) {
    const row = fromTemplate("entry").firstElementChild;
    const tool = this.tools.get(entry.tool);
    const texts = {
      time: clockText(entry.t_ms),
      b: entry.name ?? tool?.label ?? entry.tool,
      ".cause": entry.cause ?? "",
      ".detail": pairsText(entry.type === "event" ? entry.detail : entry.arguments, tool?.units),
      ".error": entry.error ? `Rejected: ${entry.error}` : "",
    };
    for (const [selector, text] of Object.entries(texts)) setText(row.querySelector(selector), text);
    row.className = entry.type;
    row.querySelector("button").addEventListener("click", () => this.clock.seek(entry.t_ms));
    return row;
  }
}
