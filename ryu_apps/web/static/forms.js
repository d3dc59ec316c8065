// A form's fields are values of the address. One marked `data-live` follows every key.

import { varied } from "./address.js";
import { h } from "./dom.js";
import { keepPasted } from "./pasted.js";
import { leave } from "./place.js";
import { suggestions } from "./suggestions.js";

const TYPING_MS = 120;

export function handleForms(main, redraw) {
  let typing;
  const follow = (form, isStep) => {
    clearTimeout(typing);
    if (!form.isConnected) return;
    keepPasted(form);
    const address = addressOf(form);
    if (isStep && address !== varied({})) {
      history.pushState(null, "", address);
      leave();
    } else {
      history.replaceState(history.state, "", address);
    }
    redraw();
  };
  main.addEventListener("submit", (event) => {
    event.preventDefault();
    follow(event.target, true);
  });
  main.addEventListener("input", ({ target }) => {
    suggest(target);
    if (!target.form.hasAttribute("data-live")) return;
    clearTimeout(typing);
    typing = setTimeout(follow, TYPING_MS, target.form, false);
  });
  main.addEventListener("click", ({ target }) => {
    if (!target.hasAttribute("data-swap")) return;
    const { from, to } = target.form.elements;
    [from.value, to.value] = [to.value, from.value];
    target.form.requestSubmit();
  });
  main.addEventListener("focusin", ({ target }) => suggest(target));
}

function addressOf(form) {
  const fields = [...form.querySelectorAll("input, select")];
  return varied(Object.fromEntries(fields.map((field) => [field.name, field.value.trim()])));
}

function suggest(input) {
  if (!input.list) return;
  const found = suggestions(input.dataset.suggest, input.value);
  input.list.replaceChildren(...found.map((value) => h("option", { value })));
}
