// Numbers and searches, as text.

export const number = new Intl.NumberFormat("en").format;

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function hex(value) {
  return `0x${value.toString(16)}`;
}

/** A label with its value, a whole IP address, or a number in hex. */
const WHOLE = /=.|^\d+(\.\d+){3}$|::[\da-f:]*[\da-f]$|^0x[\da-f]+$/;

/** A test for text that holds every word of a search, in any case. Some must be there whole. */
export function matcher(search = "") {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => {
    const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return new RegExp(WHOLE.test(word) ? `(^|[\\s/])${literal}($|[\\s/])` : literal, "i");
  });
  return (text) => patterns.every((pattern) => pattern.test(text));
}
