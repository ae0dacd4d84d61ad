/** UTF-8, by way of the URI functions, which are native and so cost far less fuel than a loop. */

const CHUNK = 8192;
const REPLACEMENT = "\xef\xbf\xbd";
const TAIL = "[\\x80-\\xbf]";
const OF_THREE = `(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef]${TAIL})`;
const OF_FOUR = `(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3]${TAIL})`;
/** A whole character as the group, or else as much of a broken one as counts as one error. */
const SEQUENCE = new RegExp(
  `([\\xc2-\\xdf]${TAIL}|${OF_THREE}${TAIL}|${OF_FOUR}${TAIL}{2})|${OF_THREE}|${OF_FOUR}${TAIL}?|[\\x80-\\xff]`,
  "g",
);

export class TextEncoder {
  encoding = "utf-8";

  encode(text = "") {
    const binary = unescape(encodeURIComponent(String(text).toWellFormed()));
    return /** @type {Uint8Array} */ (/** @type {any} */ (Uint8Array).fromBase64(btoa(binary)));
  }
}

export class TextDecoder {
  encoding = "utf-8";

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`only UTF-8 can be decoded, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  /** @param {ArrayBuffer | ArrayBufferView} [data] */
  decode(data = new ArrayBuffer(0), { stream = false } = {}) {
    if (stream) throw new RangeError("a stream cannot be decoded; join its bytes first");
    const bytes = ArrayBuffer.isView(data)
      ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
      : new Uint8Array(data);
    let binary = "";
    for (let start = 0; start < bytes.length; start += CHUNK) {
      binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(start, start + CHUNK));
    }
    const text = this.#fromBinary(binary);
    return !this.ignoreBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }

  /** @param {string} binary */
  #fromBinary(binary) {
    try {
      return decodeURIComponent(escape(binary));
    } catch (error) {
      if (!(error instanceof URIError)) throw error;
      if (this.fatal) throw new TypeError("the data is not UTF-8");
      return decodeURIComponent(escape(binary.replace(SEQUENCE, (_, whole) => whole ?? REPLACEMENT)));
    }
  }
}
