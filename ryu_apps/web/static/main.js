// Draws the view that the address names, and again whenever that or the cluster changes.
//
// A view is a module with a `title`, and `render(address)`, which returns elements. Views hold
// no state and no listeners: all that a user does is follow a link or fill in a form.

import { here } from "./address.js";
import * as bindings from "./bindings.js";
import { cluster } from "./cluster.js";
import { h, patch } from "./dom.js";
import * as flows from "./flows.js";
import { handleForms } from "./forms.js";
import "./keys.js";
import * as nodes from "./nodes.js";
import * as reach from "./reach.js";
import * as resources from "./resources.js";
import "./theme.js";
import * as trace from "./trace.js";
import * as vnids from "./vnids.js";
import { watch } from "./watch.js";
import { empty, orProblem } from "./widgets.js";

const VIEWS = new Map(Object.entries({ nodes, trace, reach, flows, vnids, bindings, resources }));
const NO_VIEW = { title: "Not found", render: () => empty("There is no view at this address.") };

/** Packet counts, learned MACs and the switches' states are in no revision, so they are polled. */
const POLL_MS = 2000;
const LEAST_REST_MS = 100;
const MOST_REST_MS = 30_000;
/** Unless the user acts, the page rests this many times as long as it took to draw. */
const REST_FACTOR = 4;

const main = document.querySelector("main");
let drawing = null;
let shownAt = "";
let shownGeneration = 0;
let restedAt = 0;
let timer;

async function draw({ asked = false, moved = false } = {}) {
  clearTimeout(timer);
  if (cluster.revision === null) return;
  const [address, began, generation] = [here(), performance.now(), cluster.generation];
  const view = VIEWS.get(address.view) ?? NO_VIEW;
  if (asked) main.ariaBusy = "true";
  const mine = (drawing = orProblem(() => view.render(address)));
  const content = await mine;
  if (drawing !== mine) return;
  show(address, view.title, content);
  if (moved) startAfresh();
  main.ariaBusy = "false";
  [drawing, shownGeneration] = [null, generation];
  const now = performance.now();
  restedAt = now + Math.min(LEAST_REST_MS + REST_FACTOR * (now - began), MOST_REST_MS);
  drawLater();
}

function drawLater() {
  if (drawing || document.hidden) return;
  const soonest = cluster.generation === shownGeneration ? POLL_MS : 0;
  clearTimeout(timer);
  timer = setTimeout(draw, Math.max(soonest, restedAt - performance.now()));
}

function show({ view, parts }, title, content) {
  const at = [view, ...parts].join("/");
  if (at === shownAt) return keepingFocus(() => patch(main, h("main", content)));
  main.replaceChildren(...h("main", content).childNodes);
  document.title = `${parts.length ? parts.join("/") : title} · ryushift`;
  for (const link of document.querySelectorAll("#top a")) {
    link.ariaCurrent = link.hash === `#/${view}` ? "page" : null;
  }
  if (shownAt) main.focus({ preventScroll: true });
  shownAt = at;
}

/** At a new address, the fields show its values rather than what was typed. */
function startAfresh() {
  for (const form of main.querySelectorAll("form")) form.reset();
  scrollTo(0, 0);
}

/** A link that has the focus keeps it, though new rows push it down the page. */
function keepingFocus(change) {
  const { hash, textContent } = document.activeElement;
  change();
  const isSame = (link) => link.hash === hash && link.textContent === textContent;
  if (hash && !isSame(document.activeElement)) {
    [...main.querySelectorAll("a")].find(isSame)?.focus({ preventScroll: true });
  }
}

addEventListener("hashchange", () => draw({ asked: true, moved: true }));
handleForms(main, () => draw({ asked: true }));
watch(drawLater);
