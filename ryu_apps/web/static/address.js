// The address after "#" holds all of a view's state: "#/VIEW/PART/…?NAME=VALUE".

/** The names under which lists keep their page numbers. */
const PAGES = ["page", "columns", "datapaths", "namespaces", "changes"];

export function here() {
  const [path, search] = location.hash.slice(2).split(/\?(.*)/);
  const [view, ...parts] = path.split("/").map(decoded);
  return { view: view || "nodes", parts, query: Object.fromEntries(new URLSearchParams(search)) };
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // typed by hand, with a bare "%"
  }
}

export function href(path, query = {}) {
  return `#/${path.split("/").map(encodeURIComponent).join("/")}${queryString(query)}`;
}

/** This address with some values changed. Any change leads back to each list's first page. */
export function varied(changes) {
  return turned({ ...Object.fromEntries(PAGES.map((name) => [name, ""])), ...changes });
}

/** The same, but other lists stay at their pages. */
export function turned(changes) {
  const { view, parts, query } = here();
  return href([view, ...parts].join("/"), { ...query, ...changes });
}

/** Empty values are left out, and a list repeats its name. */
export function queryString(query) {
  const pairs = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value ?? ""]))
    .filter(([, value]) => value !== "");
  return pairs.length ? `?${new URLSearchParams(pairs)}`.replaceAll("%2F", "/") : "";
}
