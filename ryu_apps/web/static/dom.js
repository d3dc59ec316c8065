// Making elements, and bringing those on the screen up to date.

/** `h("td.number", {title}, ...children)`. A string among the children is always text. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (isGiven(child)) element.append(child);
  }
  return element;
}

function isGiven(value) {
  return value !== undefined && value !== null && value !== false;
}

/** Gives `shown` the children of `wanted` in place, so focus, typing and scrolling survive. */
export function patch(shown, wanted) {
  const before = [...shown.childNodes];
  const after = [...wanted.childNodes];
  after.forEach((child, index) => {
    const old = before[index];
    if (!old) {
      shown.append(child);
    } else if (old.nodeName !== child.nodeName || old.name !== child.name) {
      old.replaceWith(child);
    } else if (old instanceof HTMLSelectElement) {
      patchSelect(old, child);
    } else if (old instanceof Element) {
      copyAttributes(old, child);
      patch(old, child);
    } else if (old.data !== child.data) {
      old.data = child.data;
    }
  });
  for (const old of before.slice(after.length)) old.remove();
}

/** A box remembers its option and not the value, and options are rewritten as the list grows. */
function patchSelect(shown, wanted) {
  const [chosen, before, after] = [shown.value, defaultOf(shown), defaultOf(wanted)];
  patch(shown, wanted);
  const stays = before === after && [...shown.options].some((one) => one.value === chosen);
  shown.value = stays ? chosen : after;
}

function defaultOf(select) {
  return (select.querySelector("[selected]") ?? select.options[0])?.value;
}

function copyAttributes(to, from) {
  if (to instanceof HTMLDetailsElement) from.open = to.open;
  for (const name of to.getAttributeNames()) {
    if (!from.hasAttribute(name)) to.removeAttribute(name);
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
}
