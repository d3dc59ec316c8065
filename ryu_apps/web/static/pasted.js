// Pasted text is too long for the address, so this tab holds it until it is closed or reloaded.

import { h } from "./dom.js";

const texts = new Map();

export function pasted(name) {
  return texts.get(name) ?? "";
}

export function keepPasted(form) {
  for (const { name, value } of form.querySelectorAll("textarea")) texts.set(name, value);
}

export function pasteField(label, name, placeholder) {
  const box = h("textarea", { name, placeholder, rows: 8, spellcheck: "false" }, pasted(name));
  return h("label.paste", h("span", label), box);
}
