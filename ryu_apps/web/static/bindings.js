// Which MAC each address has.

import { get } from "./api.js";
import { naturally, untilChanged } from "./cluster.js";
import { h } from "./dom.js";
import { ownerLink, resourceLink } from "./links.js";
import { choice, filters, heading, pagedTable, searchField } from "./widgets.js";
import { matcher, number } from "./words.js";

export const title = "MAC bindings";

const listStatic = untilChanged(() => list("static"));

async function list(source) {
  const { items } = await get("mac-bindings", { source });
  return items.sort((one, other) => naturally(one.ip, other.ip));
}

export async function render({ query }) {
  const [learned, declared] = await Promise.all([list("learned"), listStatic()]);
  const matches = matcher(query.q);
  const found = [...learned, ...declared].filter(
    (one) =>
      (!query.source || one.source === query.source) && matches(Object.values(one).join(" ")),
  );
  const row = ({ ip, mac, source, node, bridge, datapath, owner }) => [
    h("code", ip),
    h("code", mac),
    h("span.tag", { class: source }, source),
    resourceLink("Node", node),
    bridge,
    datapath && resourceLink(source === "learned" ? "LogicalRouter" : "LogicalSwitch", datapath),
    ownerLink(owner),
  ];
  return [
    heading(
      title,
      `${number(learned.length)} learned from the wire · ${number(declared.length)} declared or derived`,
      filters(
        searchField("address, MAC, node, datapath or owner"),
        choice("Source", "source", [["", "any"], "learned", "static"]),
      ),
    ),
    h(
      "div.stack.wrapping",
      pagedTable(["Address", "MAC", "Source", "Node", "Bridge", "Datapath", "Owner"], found, row),
    ),
  ];
}
