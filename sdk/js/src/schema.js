/**
 * One declaration gives a JSON Schema for the host, a check, and a type.
 * @import { Schema, Shape, Spec } from "./api.js"
 * @typedef {(value: any, path: (string | number)[]) => unknown} Read
 */

import { requireSync, UsageError } from "./errors.js";
import { fromJson, isObject, rounded, toJson } from "./json.js";

const VENDOR = "roundpen";

/** @type {Record<string, [string, string]>} */
const BOUNDS = {
  string: ["minLength", "maxLength"],
  array: ["minItems", "maxItems"],
  number: ["minimum", "maximum"],
  integer: ["minimum", "maximum"],
};

/** Why a value does not match. Not an `Error`, since a union throws many and needs no stack trace. */
class Mismatch {
  /**
   * @param {string} message
   * @param {(string | number)[]} path
   */
  constructor(message, path) {
    this.message = message;
    this.path = path;
  }
}

class Type {
  /**
   * @param {Record<string, any>} json
   * @param {Read} read
   */
  constructor(json, read, required = true) {
    this.json = json;
    this.readPresent = read;
    this.required = required;
  }

  get "~standard"() {
    const validate = (/** @type {unknown} */ value) => {
      try {
        return { value: this.read(value, []) };
      } catch (error) {
        if (error instanceof Mismatch) return { issues: [error] };
        throw error;
      }
    };
    return { version: 1, vendor: VENDOR, validate, jsonSchema: { input: () => this.json } };
  }

  /** @type {Read} */
  read(value, path) {
    if (value !== undefined) return this.readPresent(value, path);
    if (this.required) throw new Mismatch("is missing", path);
    return "default" in this.json ? this.readPresent(fromJson(toJson(this.json.default)), path) : undefined;
  }

  /** @param {string} description */
  describe(description) {
    return new Type({ ...this.json, description }, this.readPresent, this.required);
  }

  optional() {
    return new Type(this.json, this.readPresent, false);
  }

  nullable() {
    const { description, default: absent, ...json } = this.json;
    const kept = { ...(description && { description }), ...(absent !== undefined && { default: absent }) };
    /** @type {Read} */
    const read = (value, path) => (value === null ? null : this.readPresent(value, path));
    return new Type({ anyOf: [json, { type: "null" }], ...kept }, read, this.required);
  }

  /** @param {unknown} value */
  default(value) {
    check(this, value, UsageError, "the default");
    return new Type({ ...this.json, default: value }, this.readPresent, false);
  }

  /** @param {number} least */
  min(least) {
    return this.#bounded(0, least, "at least", (size) => size >= least);
  }

  /** @param {number} most */
  max(most) {
    return this.#bounded(1, most, "at most", (size) => size <= most);
  }

  /**
   * @param {0 | 1} side
   * @param {number} bound
   * @param {string} words
   * @param {(size: number) => boolean} fits
   */
  #bounded(side, bound, words, fits) {
    const keyword = BOUNDS[this.json.type]?.[side];
    if (!keyword) throw new UsageError("`min` and `max` are for numbers, strings and arrays");
    /** @type {Read} */
    const read = (given, path) => {
      const value = /** @type {any} */ (this.readPresent(given, path));
      const length = typeof value === "string" ? [...value].length : value.length;
      if (fits(length ?? value)) return value;
      throw new Mismatch(`must ${length === undefined ? "be" : "have a length of"} ${words} ${bound}`, path);
    };
    return new Type({ ...this.json, [keyword]: bound }, read, this.required);
  }
}

/**
 * @param {Record<string, unknown>} json
 * @param {string} wanted
 * @param {(value: any) => boolean} fits
 * @param {Read} [convert]
 */
function type(json, wanted, fits, convert = (value) => value) {
  return new Type(json, (value, path) => {
    if (!fits(value)) throw new Mismatch(`must be ${wanted}, not ${toJson(value).slice(0, 80)}`, path);
    return convert(value, path);
  });
}

const isWhole = (/** @type {unknown} */ value) => typeof value === "bigint" || Number.isInteger(value);

export const s = {
  string: () => type({ type: "string" }, "a string", (value) => typeof value === "string"),
  number: () =>
    type({ type: "number" }, "a number", (value) => isWhole(value) || Number.isFinite(value), Number),
  integer: () => type({ type: "integer" }, "a whole number", isWhole, Number),
  bigint: () => type({ type: "integer" }, "a whole number", isWhole, BigInt),
  boolean: () => type({ type: "boolean" }, "true or false", (value) => typeof value === "boolean"),
  any: () => type({}, "JSON", () => true),

  /** @param {readonly (string | number)[]} values */
  enum(values) {
    const kind = values.every((value) => typeof value === typeof values[0]) && { type: typeof values[0] };
    return type({ ...kind, enum: values }, `one of ${toJson(values)}`, (value) => values.includes(value));
  },

  /** @param {Spec} spec */
  array(spec) {
    const item = own(spec);
    return type({ type: "array", items: item.json }, "an array", Array.isArray, (array, path) =>
      /** @type {unknown[]} */ (array).map((value, index) => item.read(value, [...path, index])),
    );
  },

  /** @param {Shape} shape */
  object(shape) {
    const fields = Object.entries(shape).map(([key, spec]) => ({ key, field: own(spec) }));
    const properties = Object.fromEntries(fields.map(({ key, field }) => [key, field.json]));
    const required = fields.filter(({ field }) => field.required).map(({ key }) => key);
    return type({ type: "object", properties, required }, "an object", isObject, (given, path) => {
      const object = { ...given };
      for (const { key, field } of fields) {
        const value = field.read(Object.hasOwn(given, key) ? given[key] : undefined, [...path, key]);
        if (value !== undefined) object[key] = value;
      }
      return object;
    });
  },

  /** @param {Spec} spec */
  record(spec) {
    const item = own(spec);
    return type({ type: "object", additionalProperties: item.json }, "an object", isObject, (given, path) =>
      Object.fromEntries(
        Object.entries(given).map(([key, value]) => [key, item.read(value, [...path, key])]),
      ),
    );
  },

  /** @param {Spec[]} specs */
  union(...specs) {
    const options = specs.map(own);
    return new Type({ anyOf: options.map((option) => option.json) }, (value, path) => {
      const reasons = [];
      for (const option of options) {
        const result = option["~standard"].validate(value);
        if (!result.issues) return result.value;
        reasons.push(explain(result.issues[0], "it"));
      }
      throw new Mismatch(`fits no option: ${reasons.join("; ")}`, path);
    });
  },
};

/**
 * @param {unknown} spec
 * @returns {Type}
 */
function own(spec) {
  if (spec instanceof Type) return spec;
  if (!isObject(spec)) throw new UsageError("a schema is needed here, such as `s.string()`");
  if ("~standard" in spec) {
    throw new UsageError("another library's schema cannot be a part of one of `s`; use its own `object`");
  }
  return s.object(spec);
}

/**
 * @param {Spec} spec
 * @returns {Schema}
 */
export function schemaOf(spec) {
  const standard = /** @type {any} */ (spec)?.["~standard"];
  if (standard && !standard.jsonSchema) {
    throw new UsageError(
      `this schema of ${standard.vendor} gives no JSON Schema; use \`s\`, or Zod 4.2 or later`,
    );
  }
  return standard ? /** @type {Schema} */ (spec) : own(spec);
}

/** @param {Spec} spec */
export function jsonSchema(spec) {
  const { $schema: _, ...json } = schemaOf(spec)["~standard"].jsonSchema.input({ target: "draft-2020-12" });
  return json;
}

/**
 * Returns the value with its defaults filled in.
 * @param {Spec} spec
 * @param {unknown} value
 * @param {new (message: string) => Error} Failure
 * @param {string} subject
 * @returns {any}
 */
export function check(spec, value, Failure, subject) {
  const { vendor, validate } = schemaOf(spec)["~standard"];
  const input = vendor === VENDOR ? value : rounded(value);
  const result = requireSync(validate(input), `the schema of ${subject}`);
  if (result.issues) throw new Failure(explain(result.issues[0], subject));
  return result.value;
}

/**
 * @param {{ message: string, path?: any[] } | undefined} issue
 * @param {string} subject
 */
function explain(issue, subject) {
  const path = issue?.path?.map((step) => step?.key ?? step).join(".");
  return `${path ? `\`${path}\`` : subject}${issue instanceof Mismatch ? "" : ":"} ${issue?.message}`;
}
