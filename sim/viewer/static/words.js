// Times, values and severities as text.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/** So that severity is never told by colour alone. */
export const markOf = (severity) => ["i", "!", "!!", "!!!"][severity] ?? "";

export const spaced = (name) => name.replaceAll("_", " ");

export const countText = (count) => count.toLocaleString("en");

/** What a Context tool reports on. Its label names its alarm, which may be the opposite of its `value`. */
export function subjectOf(tool) {
  const words = spaced(tool.name.replace(/^get_/, "")).replace(/\b(co2|ev|lka|v2x)\b/g, (it) => it.toUpperCase());
  return words[0].toUpperCase() + words.slice(1);
}

export function clockText(ms, decimals = 1) {
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const minutes = ms < 3_600_000 ? Math.floor(ms / 60_000) : `${Math.floor(ms / 3_600_000)}:${two((ms / 60_000) % 60)}`;
  const fraction = `.${String(Math.floor(ms % 1000)).padStart(3, "0")}`.slice(0, decimals && decimals + 1);
  return `${minutes}:${two((ms / 1000) % 60)}${fraction}`;
}

function spanText(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return (hours ? `${hours} h ${minutes} min` : `${minutes} min`).replaceAll(" ", "\u00a0");
}

export function valueText(value, unit = "") {
  if (value === undefined || value === null) return "–";
  if (Array.isArray(value)) return value.map((entry) => valueText(entry, unit)).join(", ") || "none";
  if (typeof value === "object") return Object.keys(value).length ? `(${pairsText(value)})` : "";
  if (typeof value === "number" && unit === "s" && value >= 120) return spanText(value);
  return typeof value === "number" ? `${NUMBER.format(value)}\u00a0${unit}`.trim() : String(value);
}

/** A field of a tool, with the registry's units. A list has a line for each entry. */
export function fieldText(tool, field, value) {
  if (!Array.isArray(value) || !value.length) return valueText(value, tool.units[field]);
  const entryText = (entry) =>
    entry && typeof entry === "object"
      ? Object.entries(entry).map(([key, it]) =>
          it === false ? `not ${key}` : it === true ? key : valueText(it, tool.units[`${field}.${key}`]),
        )
      : [valueText(entry, tool.units[field])];
  return value.map((entry) => entryText(entry).join(", ")).join("\n");
}

export function pairsText(data, units = {}) {
  if (data === null || typeof data !== "object") return valueText(data);
  return Object.entries(data)
    .filter(([, value]) => value !== null && valueText(value) !== "")
    .map(([key, value]) => `${key}:\u00a0${valueText(value, units[key])}`)
    .join(" · ");
}
