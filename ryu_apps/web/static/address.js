// The address after "#" holds all of a view's state: "#/VIEW/PART/…?NAME=VALUE".

export function here() {
  const [path, search] = location.hash.slice(2).split(/\?(.*)/);
  const [view, ...parts] = path.split("/");
  return { view: view || "nodes", parts, query: Object.fromEntries(new URLSearchParams(search)) };
}

export function href(path, query = {}) {
  return `#/${path}${queryString(query)}`;
}

/** This address with some values changed. Any change leads back to the first page. */
export function varied(changes) {
  const { view, parts, query } = here();
  return href([view, ...parts].join("/"), { ...query, page: "", ...changes });
}

/** Empty values are left out, and a list repeats its name. */
export function queryString(query) {
  const pairs = Object.entries(query)
    .flatMap(([name, values]) => [values].flat().map((value) => [name, value ?? ""]))
    .filter(([, value]) => value !== "");
  return pairs.length ? `?${new URLSearchParams(pairs)}`.replaceAll("%2F", "/") : "";
}
