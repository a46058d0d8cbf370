// How an overlay names a part of its tool's payload. These choose among pictures; they start and stop nothing.
//
//   level=mid|high                    the field has one of these values
//   seats:seat=driver,occupied=true   the entries of the list that have both
//   seats:weight<36                   those whose field is less
//   hazards.kind                      that field of each entry

function has(data, pair) {
  const [field, sign, values] = pair.split(/([=<])/);
  return sign === "<" ? data?.[field] < Number(values) : values.split("|").includes(String(data?.[field]));
}

const listIn = (payload, field) => (Array.isArray(payload?.[field]) ? payload[field] : []);

/** How many entries, or whether the payload itself, fit the selector. */
export function countOf(selector, payload) {
  const [pairs, list] = selector.split(":").reverse();
  const candidates = list ? listIn(payload, list) : [payload];
  return candidates.filter((it) => pairs.split(",").every((pair) => has(it, pair))).length;
}

export function pick(selector, payload) {
  if (selector.includes("=")) return payload && countOf(selector, payload);
  const [field, inner] = selector.split(".");
  return inner ? payload && listIn(payload, field).map((entry) => entry?.[inner]) : payload?.[field];
}
