// Draws the view that the address names, and again whenever that or the cluster changes.
//
// A view is a module with a `title`, and `render(address)`, which returns elements. Views hold
// no state and no listeners: all that a user does is follow a link or fill in a form.

import { here } from "./address.js";
import * as bindings from "./bindings.js";
import { cluster } from "./cluster.js";
import { h, patch } from "./dom.js";
import * as explain from "./explain.js";
import * as flows from "./flows.js";
import { handleForms } from "./forms.js";
import { doubtUnlessRenewed } from "./freshness.js";
import "./keys.js";
import * as nodes from "./nodes.js";
import { arrive, keepingFocus, leave } from "./place.js";
import * as reach from "./reach.js";
import * as resources from "./resources.js";
import "./theme.js";
import * as trace from "./trace.js";
import * as vnids from "./vnids.js";
import { watch } from "./watch.js";
import { empty, orProblem } from "./widgets.js";

const VIEWS = new Map(
  Object.entries({ nodes, trace, reach, flows, explain, vnids, bindings, resources }),
);
const NO_VIEW = { title: "Not found", render: () => empty("There is no view at this address.") };

/** Packet counts, learned MACs and the switches' states are in no revision, so they are polled. */
const POLL_MS = 2000;
const LEAST_REST_MS = 100;
const MOST_REST_MS = 30_000;
/** Unless the user acts, the page rests this many times as long as it takes to draw. */
const REST_FACTOR = 4;
const STALE_MS = 6000;

const main = document.querySelector("main");
const renew = doubtUnlessRenewed("behind", STALE_MS);
let drawing = null;
let shownAt = "";
let shownGeneration = 0;
let restedAt = 0;
let lastTook = 0;
let isMoving = false;
let timer;

async function draw({ asked = false } = {}) {
  clearTimeout(timer);
  if (cluster.revision === null) return;
  const [address, began, generation] = [here(), performance.now(), cluster.generation];
  const view = VIEWS.get(address.view) ?? NO_VIEW;
  if (asked) main.ariaBusy = "true";
  const mine = (drawing = orProblem(() => view.render(address)));
  const content = await mine;
  if (drawing !== mine) return;
  show(address, view.title, content);
  if (isMoving) startAfresh();
  if (generation === cluster.generation || performance.now() - began < STALE_MS) renew();
  main.ariaBusy = "false";
  [drawing, shownGeneration] = [null, generation];
  const now = performance.now();
  const usual = Math.min(now - began, lastTook); // one slow draw may be a stall that is over
  restedAt = now + Math.min(LEAST_REST_MS + REST_FACTOR * usual, MOST_REST_MS);
  lastTook = now - began;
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
  arrive();
  isMoving = false;
}

addEventListener("hashchange", () => {
  leave();
  isMoving = true;
  draw({ asked: true });
});
handleForms(main, () => draw({ asked: true }));
watch(drawLater);
