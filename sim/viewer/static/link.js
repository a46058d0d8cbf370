// The page's address names an episode, a time and the timeline's stretch: #episode=3&t=21.4&zoom=15-30

const UNITS_S = { ms: 0.001, s: 1, min: 60, h: 3600 };
const [NUMBER, TERM] = [/^(\d+:){0,2}\d*\.?\d+$/, /(\d*\.?\d+)(ms|s|min|h)/g];

/** From seconds, a time as the page shows it such as 0:33.6, or one as a command takes it such as 2min30s. */
function msOf(text) {
  if (NUMBER.test(text)) return 1000 * text.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
  if (!text || text.replace(TERM, "")) return NaN;
  return 1000 * [...text.matchAll(TERM)].reduce((sum, [, number, unit]) => sum + number * UNITS_S[unit], 0);
}

/** What the address leaves out is undefined. A time that cannot be read is NaN. */
export function linked() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const [episode, zoom] = [fields.get("episode"), fields.get("zoom")?.split("-").map(msOf)];
  return {
    episode: /^\d{1,9}$/.test(episode) ? Number(episode) : undefined,
    ms: fields.has("t") ? msOf(fields.get("t").trim()) : undefined,
    zoom: zoom?.[0] < zoom?.[1] ? zoom : undefined,
  };
}

export function linkTo(episode, ms, zoom) {
  const seconds = (it) => Math.round(it) / 1000;
  const fields = [`episode=${episode}`, Number.isFinite(ms) && `t=${seconds(ms)}`];
  return `#${[...fields, zoom && `zoom=${zoom.map(seconds).join("-")}`].filter(Boolean).join("&")}`;
}
