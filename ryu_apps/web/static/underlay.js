// A lab's underlay: its switches and links, for as long as the lab reports them.

import { naturally } from "./cluster.js";
import { h } from "./dom.js";
import { empty, paged, table } from "./widgets.js";
import { counted } from "./words.js";

const LINKS_ON_A_PAGE = 25;
const DECLARED = "ryushift.io/link";

/** Adds each member's own links, by its name, to the reply of `/v1/underlay`. */
export function indexed(underlay) {
  return { ...underlay, linksOf: Map.groupBy(underlay.links, (link) => link.from.name) };
}

/** The links of a node or an external host or, with no lab to tell, what its resources declare. */
export function uplinks(underlay, name, ...resources) {
  const links = underlay.linksOf.get(name);
  if (links) return links.map((link) => linkState(link, `link to ${link.to.name} · `));
  const declared = resources.map((one) => one?.metadata.annotations?.[DECLARED]).find(Boolean);
  return declared && h("small", `declared link ${declared}`);
}

/** An endpoint's link is reported only if it is down or shaped. */
export function endpointLink(underlay, name) {
  return underlay.linksOf.get(name)?.map((link) => linkState(link, "link "));
}

function linkState(link, label) {
  const words = [link.up ? "up" : "down", shapeText(link)].filter(Boolean).join(" · ");
  return h("small.state", { class: link.up ? "good" : "bad" }, label + words);
}

function shapeText({ from, to }) {
  if (from.shape === to.shape) return from.shape;
  const shaped = [from, to].filter((end) => end.shape);
  return shaped.map((end) => `${end.shape} from ${end.name}`).join("; ");
}

export function underlaySection(matches, { live, age, switches, links }) {
  if (age === null) return null;
  if (!live) return section(empty(`The lab stopped reporting its links ${ago(age)}.`));
  const found = links.filter((link) => matches(linkText(link)));
  const named = switches.filter(({ name }) => matches(name));
  if (!found.length && !named.length) return null;
  found.sort((one, other) => one.up - other.up || naturally(linkText(one), linkText(other)));
  const { shown, pager } = paged(found, LINKS_ON_A_PAGE, { name: "links", noun: "links" });
  const down = found.filter((link) => !link.up).length;
  return section(
    h("p", `${counted(found.length, "link")}, ${down || "none"} down`),
    h("div.chips", named.map(switchChip)),
    shown.length > 0 && table(["From", "To", "State", "Settings"], shown.map(linkRow)),
    pager,
  );
}

function section(...content) {
  return h("section.aside.underlay", h("h2", "Underlay"), content);
}

function ago(seconds) {
  const minutes = Math.floor(seconds / 60);
  return minutes ? `${counted(minutes, "minute")} ago` : `${Math.round(seconds)} s ago`;
}

function linkText(link) {
  const { from, to, up } = link;
  const settings = shapeText(link).replace(/[,;]/g, " ");
  return [from.name, to.name, from.device, to.device, up ? "up" : "down", settings].join(" ");
}

function switchChip({ name, running }) {
  const [tone, words] = running ? ["good", "running"] : ["bad", "stopped"];
  return h("span.chip", h("b", name), " ", h("span.state", { class: tone }, words));
}

function linkRow(link) {
  const end = ({ name, device }) => [h("b", name), " ", h("code", device)];
  return [
    end(link.from),
    end(link.to),
    h("span.state", { class: link.up ? "good" : "bad" }, link.up ? "up" : "down"),
    h("code", shapeText(link)),
  ];
}
