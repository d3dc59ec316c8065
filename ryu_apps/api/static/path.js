// A trace as a drawing: a lane for each passage through a bridge, with a stop at each table.

import { href } from "./address.js";
import { h } from "./dom.js";
import { endpointNamed } from "./endpoints.js";
import { resourceHref } from "./links.js";
import { mark } from "./tenants.js";
import { hex } from "./words.js";

const DRAWN_REGISTERS = ["reg0", "reg1"];
const MAX_VNID = 0xffffff;

export function path(trace, dropping) {
  const arrives = trace.verdict === "delivered";
  const packet = [trace.protocol, trace.port].filter(Boolean).join(" ");
  return h(
    "ol.card.path",
    { "aria-label": "The packet’s path" },
    end(trace.from, `sends ${packet}`),
    trace.hops.map((hop) => [leg(hop.arrival), lane(hop, dropping)]),
    leg("", !arrives && "untaken"),
    end(trace.to, arrives ? "receives it" : "is not reached", !arrives && "untaken"),
  );
}

export function tableHref({ node, bridge }, { table }) {
  return href("flows", { node, bridge, table });
}

/** A VNID reads best in decimal; a wider value is an address, or bits. */
export function registerText(value) {
  return value > MAX_VNID ? hex(value) : String(value);
}

function end(name, words, state) {
  const known = endpointNamed(name);
  const label = [mark(known?.tenant.look ?? "global"), h("b", name), known && h("code", known.ip)];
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

/** Look-ups that follow each other in one table make one stop, which shows the last. */
function lane(hop, dropping) {
  const stops = hop.steps.filter((step, index) => step.table !== hop.steps[index + 1]?.table);
  return h(
    "li.lane",
    h("header", h("b", hop.node), " ", h("small", hop.bridge)),
    h(
      "ol",
      stops.map((step, index) => stop(hop, step, stops[index - 1], step === dropping)),
    ),
  );
}

function stop(hop, step, before, drops) {
  const register = (name) => {
    const [value, was] = [step, before].map((one) => (one ? one.registers[name] : 0));
    return h(
      "code",
      { class: value !== was && "changed" },
      h("small", name),
      " ",
      registerText(value),
    );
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
    DRAWN_REGISTERS.map(register),
  );
}
