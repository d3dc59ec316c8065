// The pieces that several views are made of.

import { here, turned } from "./address.js";
import { Problem } from "./api.js";
import { h } from "./dom.js";
import { number } from "./words.js";

export function heading(title, summary, ...tools) {
  return h("header.heading", h("div", h("h1", title), h("p", summary)), tools);
}

export function empty(...words) {
  return h("p.empty", words);
}

export function notices(texts = []) {
  return h(
    "div.notices",
    texts.map((text) => h("p", text)),
  );
}

/** What `make` returns or, if the controller refuses, its reason. */
export async function orProblem(make) {
  try {
    return await make();
  } catch (error) {
    if (!(error instanceof Problem)) reportError(error);
    return h("p.problem", { role: "alert" }, error.message);
  }
}

/** A form that takes effect as it is filled in. */
export function filters(...fields) {
  return h("form.filters", { role: "search", "data-live": true }, fields);
}

export function searchField(placeholder) {
  return field("Search", "q", { type: "search", placeholder });
}

export function field(label, name, { suggest, ...attributes } = {}) {
  const typed = { name, value: here().query[name], autocomplete: "off", spellcheck: "false" };
  const offers = suggest && { list: "suggestions", "data-suggest": suggest };
  return h("label", h("span", label), h("input", { ...typed, ...offers, ...attributes }));
}

/** Plain text, so that a wrong port is asked about and refused, rather than held back. */
export function portField(placeholder) {
  return field("Port", "port", { class: "short", inputmode: "numeric", placeholder });
}

/** The first few items, and the rest behind a line that opens. */
export function folded(items, most) {
  const rest = items.slice(most);
  const summary = h("summary", `and ${number(rest.length)} more`);
  return [items.slice(0, most), rest.length > 0 && h("details", summary, rest)];
}

/** Each option is a value, or a value and its label. */
export function choice(label, name, options, chosen = here().query[name] ?? "") {
  const isOffered = options.some((option) => [option].flat()[0] === chosen);
  const items = (isOffered ? options : [...options, chosen]).map((option) => {
    const [value, words = value] = [option].flat();
    return h("option", { value, selected: value === chosen }, words);
  });
  return h("label", h("span", label), h("select", { name }, items));
}

/** A heading that ends in "#" is that of a column of numbers. */
export function table(headings, rows) {
  const cell = (tag, content, column) =>
    h(tag, { class: headings[column].endsWith("#") && "number" }, content);
  const head = headings.map((words, column) => cell("th", words.replace("#", ""), column));
  const body = rows.map((row) =>
    h(
      "tr",
      row.map((content, column) => cell("td", content, column)),
    ),
  );
  const list = h("table.list", h("thead", h("tr", head)), h("tbody", body));
  return h("div.card.scrolls", { tabindex: 0 }, list);
}

export function pagedTable(headings, items, toRow) {
  if (!items.length) return empty("Nothing matches.");
  const { shown, pager } = paged(items, 50);
  return [table(headings, shown.map(toRow)), pager];
}

export function pageAsked(name = "page") {
  return Math.max(1, parseInt(here().query[name], 10) || 1);
}

export function paged(items, size, { name, noun } = {}) {
  const page = Math.min(pageAsked(name), Math.ceil(items.length / size));
  const shown = items.slice((page - 1) * size, page * size);
  return { shown, pager: pager(page, size, items.length, { name, noun }) };
}

export function pager(page, size, total, { name = "page", noun = "" } = {}) {
  if (total <= size) return null;
  const step = (to, words, possible) =>
    h("a.button", possible ? { href: turned({ [name]: to }) } : { "aria-disabled": "true" }, words);
  const [first, last] = [(page - 1) * size + 1, Math.min(page * size, total)].map(number);
  return h(
    "nav.pager",
    { "aria-label": `Pages ${noun && `of ${noun}`}` },
    step(page - 1, "‹ Previous", page > 1),
    h("span", `${first}–${last} of ${number(total)} ${noun}`),
    step(page + 1, "Next ›", page * size < total),
  );
}

/** A list of links beside a view. Each entry has an `href`, a `label` and perhaps `current`. */
export function sidebar(name, entries) {
  const link = ({ href, label, current }) =>
    h("a", { href, "aria-current": current && "true" }, label);
  return h("nav.card.sidebar", { "aria-label": name }, entries.map(link));
}
