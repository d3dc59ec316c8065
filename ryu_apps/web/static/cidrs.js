// IPv4 addresses as numbers, and choosing one to stand for a range.

/** An address in one of `cidrs` and in none of `excluded`; a block's second, if that will do. */
export function addressIn(cidrs, excluded) {
  const [inside, outside] = [cidrs.map(span), excluded.map(span)];
  const edges = [...inside.map(([first]) => first), ...outside.map(([, last]) => last + 1)];
  const within = (spans, address) =>
    spans.some(([first, last]) => first <= address && address <= last);
  const address = edges
    .flatMap((edge) => [edge + 1, edge])
    .find((one) => within(inside, one) && !within(outside, one));
  return addressText(address);
}

export function addressText(address) {
  return [24, 16, 8, 0].map((shift) => (address >>> shift) & 255).join(".");
}

function span(cidr) {
  const [address, length] = cidr.split("/");
  const first = address.split(".").reduce((sum, octet) => sum * 256 + Number(octet), 0);
  return [first, first + 2 ** (32 - length) - 1];
}
