// Numbers and searches, as text.

export const number = new Intl.NumberFormat("en").format;

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function hex(value) {
  return `0x${value.toString(16)}`;
}

/** A test for text that holds every word of a search, in any case. */
export function matcher(search = "") {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}
