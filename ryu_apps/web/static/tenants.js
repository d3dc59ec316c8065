// A tenant is a namespace or a logical switch. Those with one VNID have one colour and shape.

import { find } from "./cluster.js";
import { h } from "./dom.js";

const HUES = 8;
const SHAPES = 5;
/** Keeps the first switches, from key 1, from looking like the first namespaces, from VNID 10. */
const SWITCH_OFFSET = 17;

export function namespaceTenant(name) {
  const vnid = find("NetNamespace", name)?.netid ?? 0;
  return { id: name, name, badge: `VNID ${vnid}`, look: vnidLook(vnid) };
}

export function switchTenant(name) {
  const key = find("LogicalSwitch", name)?.status?.key ?? 0;
  return { id: `switch/${name}`, name, badge: `switch ${key}`, look: look(key + SWITCH_OFFSET) };
}

export function vnidLook(vnid) {
  return vnid ? look(vnid) : "global";
}

function look(number) {
  return `hue-${number % HUES} shape-${number % SHAPES}`;
}

export function mark(look) {
  return h("span.mark", { class: look, "aria-hidden": "true" });
}

export function tenantLabel({ name, badge, look }) {
  return [mark(look), h("span.name", name), " ", h("small", badge)];
}
