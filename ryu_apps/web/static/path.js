// A trace as a drawing: a lane for each passage through a bridge, with a stop at each table.

import { here, href, varied } from "./address.js";
import { addressText } from "./cidrs.js";
import { h } from "./dom.js";
import { endpointNamed } from "./endpoints.js";
import { ownerLink, resourceHref } from "./links.js";
import { mark } from "./tenants.js";
import { hex } from "./words.js";

const DRAWN_REGISTERS = ["reg0", "reg1", "xxreg0", "xxreg1"];
const MAX_VNID = 0xffffff;

export function path(trace, dropping) {
  const arrives = trace.verdict === "delivered";
  const packet = [trace.protocol, trace.port].filter(Boolean).join(" ");
  return h(
    "ol.card.path",
    { "aria-label": "The packet’s path" },
    end(trace.from, `sends ${packet}`),
    trace.hops.map((hop) =>
      passages(hop).map((passage, index) => [
        leg(index ? "through a patch" : hop.arrival),
        lane(hop, passage, dropping),
      ]),
    ),
    leg("", !arrives && "untaken"),
    end(trace.to, fate(trace), !arrives && "untaken"),
  );
}

export function tableHref({ node, bridge }, { table, name, flow }) {
  if (isOfADump()) return varied({ from: "", to: "", packet: "", q: "", table });
  return href("flows", { node, bridge, table: flow ? name : table });
}

/** A step's registers as text, by name. An IPv6 address replaces the four that it lies in. */
export function registersOf({ registers, addresses = {} }) {
  const isCovered = (name) => /^reg[0-7]$/.test(name) && `xxreg${name.at(-1) >> 2}` in addresses;
  const narrow = Object.entries(registers).filter(([name]) => !isCovered(name));
  const texts = narrow.map(([name, value]) => [name, registerText(value)]);
  return { ...addresses, ...Object.fromEntries(texts) };
}

/** VNIDs and keys read best in decimal. Over IPv4, a wider value is an address. */
function registerText(value) {
  if (value <= MAX_VNID) return String(value);
  return isIpv6() ? hex(value) : addressText(value);
}

/** A dump's addresses and tables are not this cluster's. */
function isOfADump() {
  return here().view === "explain";
}

function isIpv6() {
  const { ipv6, from, to, packet } = here().query;
  return ipv6 === "true" || /::|(:\w+){7}|\b(ipv|tcp|udp|sctp|icmp)6\b/.test([from, to, packet]);
}

function fate({ verdict }) {
  if (verdict === "dropped") return "is not reached";
  if (verdict === "unknown") return "may be reached";
  return isOfADump() ? "is where it is sent" : "receives it";
}

function end(name, words, state) {
  const known = !isOfADump() && endpointNamed(name);
  const label = [
    mark(known ? known.tenant.look : "global"),
    h("b", name),
    known && h("code", isIpv6() ? known.ip6 : known.ip),
  ];
  const chip = h("a.chip", { href: known && resourceHref(known.resource) }, label);
  return h(
    "li.end",
    { class: state },
    chip,
    known && h("small", `${known.tenant.badge} ·`),
    h("small", words),
  );
}

function leg(words, state) {
  return h("li.leg", { class: state, "aria-hidden": !words && "true" }, words);
}

/** A hop's steps, cut where the packet enters another logical datapath. */
export function passages({ steps }) {
  const runs = [];
  for (const step of steps) {
    const last = runs.at(-1);
    if (!last || (last.datapath && step.datapath && last.datapath !== step.datapath)) {
      runs.push({ datapath: step.datapath, steps: [step] });
    } else {
      last.datapath ||= step.datapath;
      last.steps.push(step);
    }
  }
  return runs;
}

/** Look-ups that follow each other in one table make one stop, which shows the last. */
function lane(hop, { datapath, steps }, dropping) {
  const stops = steps.filter((step, index) => step.table !== steps[index + 1]?.table);
  const entered = hop.steps[hop.steps.indexOf(steps[0]) - 1];
  return h(
    "li.lane",
    h("header", h("b", hop.node), " ", h("small", hop.bridge), datapath && ownerLink(datapath)),
    h(
      "ol",
      stops.map((step, index) => stop(hop, step, stops[index - 1] ?? entered, step === dropping)),
    ),
  );
}

function stop(hop, step, before, drops) {
  const [now, was] = [registersOf(step), before ? registersOf(before) : {}];
  const register = (name) => {
    const isChanged = now[name] !== (was[name] ?? "0");
    return h("code", { class: isChanged && "changed" }, h("small", name), " ", now[name]);
  };
  return h(
    "li.stop",
    { class: drops && "dropping" },
    h(
      "a",
      { href: tableHref(hop, step), title: step.says },
      h("b", drops && "✕ ", step.table),
      " ",
      h("span", step.name),
    ),
    DRAWN_REGISTERS.filter((name) => name in now).map(register),
  );
}
