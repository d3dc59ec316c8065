// One passage through a bridge as a table, with the flow behind each step.

import { h } from "./dom.js";
import { flowText, logicalText } from "./flow-text.js";
import { ownerLink, ownerLinks } from "./links.js";
import { passages, registersOf, tableHref } from "./path.js";

export function steps(hop, dropping) {
  const registers = [...new Set(hop.steps.flatMap((step) => Object.keys(registersOf(step))))];
  const head = h(
    "tr",
    h("th", "Table"),
    h("th", "What the flow says"),
    registers.map((name) => h("th.number", name)),
    h("th", "Owner"),
  );
  const body = ({ datapath, steps }) =>
    h(
      "tbody",
      datapath && h("tr.datapath", h("th", { colspan: head.cells.length }, ownerLink(datapath))),
      steps.map((step) => rows(hop, step, registers, step === dropping)),
    );
  return h(
    "section.card.scrolls.steps",
    h("header", h("h2", `${hop.node} ${hop.bridge}`), h("span", hop.arrival)),
    h("table.list", h("thead", head), passages(hop).map(body)),
  );
}

function rows(hop, step, registers, drops) {
  const table = h("a", { href: tableHref(hop, step) }, h("b", step.table), " ", step.name);
  const held = registersOf(step);
  // A step leaves out a narrow register that is zero, and so does `held` one inside an address.
  const isZero = (name) => !name.startsWith("xx") && !step.registers[name];
  const values = registers.map((name) => held[name] ?? (isZero(name) ? "0" : ""));
  return [
    h(
      "tr",
      { class: drops && "dropping" },
      h("th", { scope: "row", rowspan: 2 }, table),
      h("td", drops && h("strong.bad", "✕ Dropped here: "), step.says),
      values.map((value) => h("td.number", h("code", value))),
      h("td", { rowspan: 2 }, ownerLinks(step.owners)),
    ),
    h(
      "tr.beneath",
      h("td", { colspan: 1 + values.length }, flowText(step.flow), logicalText(step.logical)),
    ),
  ];
}
