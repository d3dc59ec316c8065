// Numbers and searches, as text.

export const number = new Intl.NumberFormat("en").format;

export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function hex(value) {
  return `0x${value.toString(16)}`;
}

/** A label with its value, a whole IPv4 address, or a number in hex. */
const WHOLE = /=.|^\d+(\.\d+){3}$|^0x[\da-f]+$/;

/** A whole IPv6 address as the controller spells it. A word that ends in a colon is a prefix. */
function ipv6(word) {
  const url = `http://[${word}]`;
  return /^[\da-f:]*[\da-f]$/.test(word) && URL.canParse(url) && new URL(url).host.slice(1, -1);
}

/** A test for text that holds every word of a search, in any case. Some must be there whole. */
export function matcher(search = "") {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => {
    const address = ipv6(word);
    const literal = address || word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const isWhole = address || WHOLE.test(word);
    return new RegExp(isWhole ? `(^|[\\s/])${literal}($|[\\s/])` : literal, "i");
  });
  return (text) => patterns.every((pattern) => pattern.test(text));
}
