// These must give in the sandbox what they give under Node.

import { Random } from "roundpen-sdk";

const EDGES = [
  0x00, 0x25, 0x41, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbb, 0xbf, 0xc0, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4,
  0xf5,
];

export function portable() {
  const random = new Random(2n ** 64n - 1n);
  const noise = () => Uint8Array.from({ length: random.integer(0, 12) }, () => random.pick(EDGES));
  const decoded = Array.from({ length: 2000 }, () => new TextDecoder().decode(noise()));
  const long = "é😀".repeat(10_000);

  const original = {
    map: new Map([[1, [new Date(5)]]]),
    bytes: new Uint16Array([1, 2]).subarray(1),
    self: {},
  };
  original.self = original;
  const copy = structuredClone(original);
  original.map.clear();
  original.bytes.fill(0);

  return {
    decoded,
    encoded: [...new TextEncoder().encode("a%é\0€😀\ud800")],
    long: new TextDecoder().decode(new TextEncoder().encode(`\ufeff${long}`)) === long,
    copy: [copy.self === copy, copy.map.get(1), [...copy.bytes]],
    order: random.shuffled([1, 2, 3, 4, 5, 6, 7, 8]),
  };
}
