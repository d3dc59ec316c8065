// Where the user is in a view, kept through redraws and given back by Back and Forward.

const main = document.querySelector("main");
const left = new Map();
let entry = entryName();

history.scrollRestoration = "manual";

/** Makes a change, and keeps the focus on its link or field though that moves or is remade. */
export function keepingFocus(change) {
  const [focus, caret] = [focusNow(), document.activeElement.selectionStart];
  change();
  const element = focus && elementAt(focus);
  if (!element || element === document.activeElement) return;
  element.focus({ preventScroll: true });
  if (typeof caret === "number") element.setSelectionRange(caret, caret);
}

/** Call this once the address has changed, and before the view does. */
export function leave() {
  left.set(entry, { top: scrollY, focus: focusNow(), panes: panes().map(scrollOf) });
  entry = entryName();
}

/** Goes to where the user left this entry of the history or, in a new one, to the top. */
export function arrive() {
  const { top = 0, focus, panes: scrolls = [] } = left.get(entry) ?? {};
  if (focus) elementAt(focus)?.focus({ preventScroll: true });
  scrolls.forEach((scroll, at) => panes()[at]?.scrollTo(...scroll));
  scrollTo(0, top);
}

function entryName() {
  if (!history.state) history.replaceState(Math.random(), "");
  return history.state;
}

function panes() {
  return [...main.querySelectorAll(".scrolls, .sidebar")];
}

function scrollOf(pane) {
  return [pane.scrollLeft, pane.scrollTop];
}

/** Several links may lead to one address, so this counts those that come before. */
function focusNow() {
  const element = document.activeElement;
  const key = main.contains(element) && keyOf(element);
  return key && { key, index: withKey(key).indexOf(element) };
}

function elementAt({ key, index }) {
  const all = withKey(key);
  return all[index] ?? all.at(-1);
}

function withKey(key) {
  const controls = main.querySelectorAll("a, button, input, select, textarea, summary");
  return [...controls].filter((one) => keyOf(one) === key);
}

function keyOf(element) {
  return element.hash || element.name || (element.matches("button, summary") && element.tagName);
}
