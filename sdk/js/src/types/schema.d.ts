/** A schema of `s`, or of a library with Standard JSON Schema, such as Zod 4.2 or ArkType. */
export interface Schema<Out = any, In = any> {
  readonly "~standard": {
    readonly vendor: string;
    readonly types?: { readonly input: In; readonly output: Out } | undefined;
    readonly validate: (value: unknown) => any;
    readonly jsonSchema: {
      readonly input: (options: { target: "draft-2020-12" }) => Record<string, unknown>;
    };
  };
}

/** The schemas of an object's keys. */
export type Shape = { readonly [key: string]: Schema };

/** A schema, or a shape as short for `s.object(shape)`. */
export type Spec = Schema | Shape;

/** The type of a checked value, with its defaults filled in. */
export type Output<S> = S extends Schema<infer Out> ? Out : Keys<{ [K in keyof S]: Output<S[K]> }>;

/** The type of a value that passes the check. */
export type Input<S> = S extends Schema<any, infer In> ? In : Keys<{ [K in keyof S]: Input<S[K]> }>;

type Keys<T> = Flat<
  { [K in keyof T as undefined extends T[K] ? never : K]: T[K] } & {
    [K in keyof T as undefined extends T[K] ? K : never]?: T[K];
  }
>;

type Flat<T> = { -readonly [K in keyof T]: T[K] } & {};

/** A schema of `s`. Each method returns a new one. */
export interface Type<Out, In = Out> extends Schema<Out, In> {
  /** Explains the value: to the policy in a tool, and to the user in settings. */
  describe(text: string): this;
  /** The key may be absent. */
  optional(): Type<Out | undefined, In | undefined>;
  /** The value may be null. */
  nullable(): Type<Out | null, In | null>;
  /** The value of an absent key. */
  default(value: Exclude<In, undefined>): Type<Exclude<Out, undefined>, In | undefined>;
}

/** A schema of numbers, or of something with a length. */
export interface Bounded<Out, In = Out> extends Type<Out, In> {
  min(least: number): this;
  max(most: number): this;
}

export interface Builders {
  string(): Bounded<string>;
  number(): Bounded<number>;
  integer(): Bounded<number>;
  /** A whole number of any size, never rounded. */
  bigint(): Bounded<bigint, bigint | number>;
  boolean(): Type<boolean>;
  enum<const T extends readonly (string | number)[]>(values: T): Type<T[number]>;
  array<S extends Spec>(item: S): Bounded<Output<S>[], Input<S>[]>;
  /** Keys that the shape lacks are kept. */
  object<S extends Shape>(shape: S): Type<Output<S>, Input<S>>;
  /** An object with any keys. */
  record<S extends Spec>(value: S): Type<Record<string, Output<S>>, Record<string, Input<S>>>;
  /** The first of these that fits. */
  union<S extends Spec[]>(...options: S): Type<Output<S[number]>, Input<S[number]>>;
  /** Any JSON. */
  any(): Type<any>;
}
