// Try a change: what pasted manifests would open and close, and what `check` finds in them.

import { askAbout } from "./api.js";
import { untilChanged } from "./cluster.js";
import { h } from "./dom.js";
import { glossary } from "./groups.js";
import { pasted, pasteField } from "./pasted.js";
import { empty, notices, orProblem, paged, table } from "./widgets.js";
import { counted } from "./words.js";

const CHANGES_ON_A_PAGE = 50;

const ask = untilChanged((text, question) => askAbout(text, "try", question));

/** The matrix shows one protocol at a time, but a change must not hide what it does to another. */
export async function tryAChange({ protocol, port, from, to }) {
  const question = { protocol: port || protocol === "icmp" ? protocol : "", port, from, to };
  const text = pasted("manifests");
  return h(
    "section.aside.change",
    h("h2", "Try a change"),
    h(
      "form.card.question",
      pasteField("Manifests", "manifests", "YAML or JSON. Nothing is written."),
      h("button.primary", "Try"),
    ),
    text.trim() && (await orProblem(async () => effect(await ask(text, question), question))),
  );
}

function effect({ items, groups, findings, notices: said }, question) {
  const { shown, pager } = paged(items, CHANGES_ON_A_PAGE, { name: "changes", noun: "changes" });
  const opened = items.filter((item) => item.allowed).length;
  const scope = `Of the ${question.protocol || "tcp, udp and sctp"} connections asked about above`;
  const ends = shown.flatMap((item) => [item.from, item.to]);
  return [
    notices(said),
    h(
      "p",
      { role: "status" },
      `${scope}, ${opened} would open and ${items.length - opened} close.`,
    ),
    shown.length > 0 && table(["Would", "From", "To", "Ports", "Note"], shown.map(changeRow)),
    pager,
    glossary(ends, groups),
    findings.length
      ? [
          h("h3", counted(findings.length, "finding")),
          table(["Line#", "Check", "Resource", "Finding"], findings.map(findingRow)),
        ]
      : empty("The checks find nothing amiss in these manifests."),
  ];
}

function changeRow({ allowed, from, to, protocol, port, endPort = port, depends, via, within }) {
  const ports = port === endPort ? port : `${port}–${endPort}`;
  const notes = [
    via && `via ${via}`,
    within && `only from ${within.join(", ")}`,
    depends && `depending on ${depends}`,
  ];
  return [
    h("span.state", { class: allowed ? "good" : "bad" }, allowed ? "open" : "close"),
    from,
    to,
    h("code", protocol, " ", ports),
    notes.filter(Boolean).join(", "),
  ];
}

function findingRow({ line, check, resource, message, mend }) {
  return [line, h("code", check), resource, [h("p", message), h("small", mend)]];
}
