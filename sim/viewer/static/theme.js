// Light or dark: as the system has it, until the button says otherwise.

import { byId } from "./dom.js";
import { isFile } from "./source.js";

const system = matchMedia("(prefers-color-scheme: dark)");

/** It outlasts a change of episode. A file has one episode, and may be shown where storage is forbidden. */
const chosen = isFile ? {} : sessionStorage;

export function followTheme(onChange) {
  const { dataset } = document.documentElement;
  const apply = () => {
    dataset.theme = chosen.theme ?? (system.matches ? "dark" : "light");
    onChange();
  };
  system.addEventListener("change", apply);
  byId("theme").addEventListener("click", () => {
    chosen.theme = dataset.theme === "dark" ? "light" : "dark";
    apply();
  });
  apply();
}
