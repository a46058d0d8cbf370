// The picker for a sweep's episodes. It reads a page of them at a time.

import { byId, complain, element, setText } from "./dom.js";
import { linkTo } from "./link.js";
import { read } from "./source.js";
import { clamp } from "./track.js";
import { pairsText } from "./words.js";

export const parametersText = (row) => pairsText(JSON.parse(row.parameters));

export function offerEpisodes({ episodes: count, episodes_a_page: size }, current) {
  if (count < 2) return;
  byId("picker").hidden = false;
  const number = Object.assign(byId("episode"), { max: count - 1, value: current });
  number.addEventListener("change", () => {
    if (number.value && number.reportValidity()) location.hash = linkTo(number.valueAsNumber);
  });
  setText(byId("browse"), `All ${count.toLocaleString("en")}`);

  let page;
  const lastPage = Math.ceil(count / size) - 1;
  async function turnTo(wanted) {
    page = clamp(wanted, 0, lastPage);
    const rows = await read(`episodes/${page}`);
    byId("episode-list").replaceChildren(...rows.map((row) => linkOf(row, current)));
    byId("episode-list").scrollTop = 0;
    setText(byId("episode-page"), `Page ${page + 1} of ${lastPage + 1}`);
  }
  const onClick = (id, act) => byId(id).addEventListener("click", () => act().catch(complain));
  onClick("browse", () => turnTo(Math.floor(current / size)).then(() => byId("episodes").showModal()));
  onClick("earlier", () => turnTo(page - 1));
  onClick("later", () => turnTo(page + 1));
}

function linkOf(row, current) {
  const link = Object.assign(element("a", ""), { href: linkTo(row.episode), ariaCurrent: row.episode === current });
  link.append(
    element("b", "", row.episode),
    element("b", "", row.scenario),
    element("span", "", row.outcome),
    element("small", "", parametersText(row)),
  );
  link.addEventListener("click", () => byId("episodes").close());
  return link;
}
