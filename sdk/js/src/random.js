const MASK = (1n << 64n) - 1n;

/** The generator sfc32, which needs only 32-bit arithmetic, seeded by SplitMix64. */
export class Random {
  #a;
  #b;
  #c;
  #count;

  /** @param {bigint | number} seed */
  constructor(seed) {
    const [first, second] = [splitMix(BigInt(seed), 1n), splitMix(BigInt(seed), 2n)];
    this.#a = Number(BigInt.asIntN(32, first));
    this.#b = Number(BigInt.asIntN(32, first >> 32n));
    this.#c = Number(BigInt.asIntN(32, second));
    this.#count = Number(BigInt.asIntN(32, second >> 32n));
  }

  float() {
    return ((this.#next() >>> 5) * 2 ** 26 + (this.#next() >>> 6)) / 2 ** 53;
  }

  /**
   * @param {number} least
   * @param {number} most
   */
  integer(least, most) {
    if (!Number.isSafeInteger(least) || !Number.isSafeInteger(most) || least > most) {
      throw new RangeError(`${least} to ${most} is not a range of whole numbers`);
    }
    return least + Math.floor(this.float() * (most - least + 1));
  }

  /**
   * @template T
   * @param {readonly T[]} items
   */
  pick(items) {
    if (items.length === 0) throw new RangeError("there is nothing to pick from");
    return /** @type {T} */ (items[this.integer(0, items.length - 1)]);
  }

  /**
   * @template T
   * @param {readonly T[]} items
   */
  shuffled(items) {
    const order = [...items];
    for (let last = order.length - 1; last > 0; last--) {
      const other = this.integer(0, last);
      [order[last], order[other]] = [order[other], order[last]];
    }
    return order;
  }

  #next() {
    const result = (((this.#a + this.#b) | 0) + this.#count) | 0;
    this.#count = (this.#count + 1) | 0;
    this.#a = this.#b ^ (this.#b >>> 9);
    this.#b = (this.#c + (this.#c << 3)) | 0;
    this.#c = (((this.#c << 21) | (this.#c >>> 11)) + result) | 0;
    return result;
  }
}

/**
 * @param {bigint} seed
 * @param {bigint} place
 */
function splitMix(seed, place) {
  let bits = (seed + place * 0x9e3779b97f4a7c15n) & MASK;
  bits = ((bits ^ (bits >> 30n)) * 0xbf58476d1ce4e5b9n) & MASK;
  bits = ((bits ^ (bits >> 27n)) * 0x94d049bb133111ebn) & MASK;
  return bits ^ (bits >> 31n);
}
