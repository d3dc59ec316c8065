// Light or dark: the system's choice, until the user makes another.

const KEY = "ryushift theme";
const { dataset } = document.documentElement;
const system = matchMedia("(prefers-color-scheme: dark)");

dataset.theme = localStorage.getItem(KEY) ?? "";

document.getElementById("theme").addEventListener("click", () => {
  const other = system.matches ? "light" : "dark";
  dataset.theme = dataset.theme === other ? "" : other;
  localStorage.setItem(KEY, dataset.theme);
});
