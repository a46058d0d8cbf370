// The episode's calls, events and true onsets in order, and the times that are worth a jump.

import { fromTemplate, partsOf, setAttribute, setText } from "./dom.js";
import { clamp, countUpTo } from "./track.js";
import { clockText, countText, pairsText, spaced } from "./words.js";

/** So many rows are made on each side of the present, and so many more whenever the list is scrolled to an end. */
const ROWS = 12;

const callKey = (entry) => JSON.stringify([entry.t_ms, entry.tool, Object.entries(entry.arguments ?? {}).sort()]);

export class Log {
  entries = [];
  marks = [];
  /** The times of the calls that the recording beside this one lacks. */
  differences = [];
  #found = [];
  #times = [];
  #rows = new Map();
  #range = [0, 0];

  constructor(root, tools, clock) {
    Object.assign(this, { tools, clock, part: partsOf(root) });
    const list = this.part("log");
    this.part("search").addEventListener("input", () => this.#search());
    list.addEventListener("scroll", () => {
      const [first, after] = this.#range;
      if (list.scrollTop < 1 && first > 0) this.#extend(first - ROWS, after, first);
      else if (list.scrollHeight - list.scrollTop < list.clientHeight + 2) this.#extend(first, after + ROWS, first);
    });
  }

  add(entries, marks = []) {
    for (const entry of entries) this.entries.push(entry);
    this.marks = marks;
    this.part("log").setAttribute("aria-busy", false);
    this.#search();
  }

  compareWith(other) {
    const calls = (log) => log.entries.filter((it) => it.type === "action");
    const theirs = new Set(calls(other).map(callKey));
    const own = calls(this).filter((it) => !theirs.has(callKey(it)));
    for (const entry of own) Object.assign(entry, { differs: true, words: undefined });
    this.differences = own.map((it) => it.t_ms);
    this.#search();
  }

  paint(ms) {
    const count = countUpTo(this.#times, ms);
    if (count === this.count) return;
    this.count = count;
    this.#show(count - ROWS, count + ROWS);
    const [list, row] = [this.part("log"), this.#rows.get(this.#found[count - 1])];
    list.scrollTop = row ? row.offsetTop + row.offsetHeight - 0.7 * list.clientHeight : 0;
  }

  /** Keeps the entries that have all the words. */
  #search() {
    const words = spaced(this.part("search").value).toLowerCase().split(/\s+/).filter(Boolean);
    const has = (entry) => {
      entry.words ??= spaced([entry.tool, ...Object.values(this.#textsOf(entry))].join(" ")).toLowerCase();
      return words.every((word) => entry.words.includes(word));
    };
    this.#found = words.length ? this.entries.filter(has) : this.entries;
    this.#times = this.#found.map((entry) => entry.t_ms);
    const all = countText(this.entries.length);
    setText(this.part("log-count"), words.length ? `${countText(this.#found.length)} of ${all}` : all);
    this.count = undefined;
    this.clock.onChange();
  }

  /** Makes more rows, while the one at `anchor` keeps its place. */
  #extend(first, after, anchor) {
    const [list, row] = [this.part("log"), this.#rows.get(this.#found[anchor])];
    if (!row) return;
    const below = list.scrollTop - row.offsetTop;
    this.#show(first, after);
    list.scrollTop = row.offsetTop + below;
  }

  /** Rows that stay are left in place, so that one that has the focus keeps it. */
  #show(...range) {
    const [list, [first, after]] = [this.part("log"), range.map((it) => clamp(it, 0, this.#found.length))];
    const wanted = new Set(this.#found.slice(first, after));
    this.#range = [first, after];
    for (const [entry, row] of this.#rows) if (!wanted.has(entry) && this.#rows.delete(entry)) row.remove();
    let next = list.firstElementChild;
    for (const [index, entry] of [...wanted].entries()) {
      if (this.#rows.has(entry)) next = this.#rows.get(entry).nextElementSibling;
      else this.#rows.set(entry, list.insertBefore(this.#rowOf(entry), next));
      const row = this.#rows.get(entry);
      setText(row.querySelector(".only"), this.#textsOf(entry)[".only"]);
      setAttribute(row, "aria-current", entry.t_ms === this.#times[this.count - 1]);
      row.classList.toggle("later", first + index >= this.count);
    }
  }

  #textsOf(entry) {
    const tool = this.tools.get(entry.tool);
    const onset = entry.type === "onset";
    return {
      time: clockText(entry.t_ms),
      b: onset ? "True onset" : (entry.name ?? tool?.label ?? entry.tool),
      ".cause": entry.cause ?? "",
      ".detail": onset ? spaced(entry.kind) : pairsText(entry.name ? entry.detail : entry.arguments, tool?.units),
      ".error": entry.error ? `Rejected: ${entry.error}` : "",
      ".only": entry.differs ? "only here" : "",
    };
  }

  #rowOf(entry) {
    const row = fromTemplate("entry").firstElementChild;
    for (const [selector, text] of Object.entries(this.#textsOf(entry))) setText(row.querySelector(selector), text);
    row.dataset.type = entry.name === "crash" ? "crash" : entry.type;
    row.querySelector("button").addEventListener("click", () => this.clock.seek(entry.t_ms));
    return row;
  }
}
