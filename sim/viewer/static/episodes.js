// The picker for a sweep's episodes. The server filters and sorts them, and sends a page at a time.

import { byId, complain, element, option, setText } from "./dom.js";
import { linkTo } from "./link.js";
import { read } from "./source.js";
import { clockText, countText, pairsText } from "./words.js";

export const parametersText = (row) => pairsText(JSON.parse(row.parameters));

export function offerEpisodes({ episodes: count, episode: current, path }) {
  if (count < 2) return;
  byId("picker").hidden = false;
  const number = Object.assign(byId("episode"), { max: count - 1, value: current });
  number.addEventListener("change", () => {
    if (number.value && number.reportValidity()) location.hash = linkTo(number.valueAsNumber);
  });
  setText(byId("browse"), `All ${countText(count)}`);

  const [form, list] = [byId("filters"), byId("episode-list")];
  let [page, latest, prepared] = [0];
  async function turnTo(wanted) {
    // Choosing an episode loads the page anew, and the next one is often wanted from the same list.
    const query = new URLSearchParams(new FormData(form));
    sessionStorage.setItem(path, query);
    query.set(wanted === undefined ? "around" : "page", wanted ?? current);
    const asked = read(`${path}episodes?${query}`);
    latest = asked;
    const found = await asked;
    if (asked !== latest) return;
    page = found.page;
    list.replaceChildren(...found.rows.map((row) => linkOf(row, current)));
    list.scrollTop = 0;
    setText(byId("episode-page"), `${countText(found.count)} found · page ${page + 1} of ${found.pages}`);
    [byId("earlier").disabled, byId("later").disabled] = [page === 0, page + 1 === found.pages];
  }
  async function open() {
    byId("episodes").showModal();
    prepared ??= read(`${path}choices`).then((choices) => fill(form, choices, sessionStorage.getItem(path)));
    await prepared;
    await turnTo();
  }
  const on = (node, type, act) => node.addEventListener(type, () => act().catch(complain));
  on(byId("browse"), "click", open);
  on(byId("earlier"), "click", () => turnTo(page - 1));
  on(byId("later"), "click", () => turnTo(page + 1));
  on(form, "input", () => turnTo(0));
}

function fill(form, choices, kept) {
  for (const [name, values] of Object.entries(choices)) form.elements[name].append(...values.map((it) => option(it)));
  form.elements.sort.append(...choices.parameter.map((it) => option(`$${it}`, it)));
  for (const [name, value] of new URLSearchParams(kept ?? "")) form.elements[name].value = value;
}

/** It leads to the episode's crash, or else to its first failure. */
function linkOf(row, current) {
  const link = element("a", "");
  Object.assign(link, { href: linkTo(row.episode, row.t_ms), ariaCurrent: row.episode === current });
  link.append(
    element("b", "", row.episode),
    element("b", "", row.scenario),
    element("span", "", row.t_ms === null ? row.outcome : `${row.outcome} · ${clockText(row.t_ms)}`),
    element("small", "", parametersText(row)),
    element("small", "failed", row.failed.length ? `Failed: ${row.failed.join("; ")}` : ""),
  );
  link.dataset.outcome = row.outcome;
  link.addEventListener("click", () => byId("episodes").close());
  return link;
}
