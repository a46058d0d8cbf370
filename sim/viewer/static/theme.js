// Light or dark: as the system has it, until the button says otherwise.

import { byId } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");

export function followTheme(onChange) {
  const { dataset } = document.documentElement;
  const apply = () => {
    dataset.theme = sessionStorage.getItem("theme") ?? (system.matches ? "dark" : "light");
    onChange();
  };
  system.addEventListener("change", apply);
  byId("theme").addEventListener("click", () => {
    sessionStorage.setItem("theme", dataset.theme === "dark" ? "light" : "dark");
    apply();
  });
  apply();
}
