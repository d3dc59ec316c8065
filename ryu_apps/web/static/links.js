// Links to resources.

import { href } from "./address.js";
import { find, pathOf } from "./cluster.js";
import { h } from "./dom.js";
import { folded } from "./widgets.js";

const MOST_OWNERS = 4;

export function resourceHref(resource) {
  return href(`resources/${resource.kind}/${pathOf(resource)}`);
}

/** Plain text, if there is no such resource. */
export function resourceLink(kind, path, ...label) {
  const resource = find(kind, path);
  const words = label.length ? label : path;
  return resource ? h("a", { href: resourceHref(resource) }, words) : h("span", words);
}

export function ownerLinks(owners) {
  return folded(owners.map(ownerLink), MOST_OWNERS);
}

/** An owner is "KIND PATH". */
export function ownerLink(owner) {
  const [kind, path = ""] = owner.split(/ (.*)/);
  const label = [h("small", kind), " ", path];
  if (kind !== "MacBinding") return h("span.owner", resourceLink(kind, path, label));
  return h("span.owner", h("a", { href: href("bindings", { q: path.split("/").pop() }) }, label));
}
