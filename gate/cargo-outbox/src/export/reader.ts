/// <reference lib="es2020" />

declare const TextDecoder: new () => { decode(bytes: Uint8Array): string };

/** Why a message cannot be read. Of the payload, its message holds only a path, which may have map keys. */
export class DecodeError extends Error {
  constructor(message: string) {
    super(message);
    Object.setPrototypeOf(this, new.target.prototype);
    this.name = new.target.name;
  }
}

/** No event has this name. Skip it. */
export class UnknownType extends DecodeError {}

/** The version is newer than this file. Keep the message, export again and deploy. */
export class NewerVersion extends DecodeError {}

/** The version is no longer in the contracts. */
export class RetiredVersion extends DecodeError {}

/** The headers are not those of an event. */
export class MalformedEnvelope extends DecodeError {}

/** The payload does not fit its contract. */
export class MalformedPayload extends DecodeError {
  /** A JSON Pointer to the place. */
  readonly path: string;

  constructor(event: string, path: string, problem: string) {
    super(`${event} is malformed at ${JSON.stringify(path)}: ${problem}; check its producer`);
    this.path = path;
  }
}

/** A `Date` that also keeps the digits and the offset that a `Date` loses. */
export class Timestamp extends Date {
  /** As it was written, in RFC 3339. */
  readonly text: string;
  /** Since 1970. */
  readonly epochNanoseconds: bigint;

  constructor(text: string) {
    const [, whole, fraction = "", offset] = /^(.*?)(?:[.,]([0-9]+))? ?([Zz]|UTC|[+-][0-9:]+)$/.exec(text) ?? [];
    const digits = fraction.padEnd(9, "0");
    // JavaScript wants six digits after the sign of a year.
    const padded = whole?.replace(/^([+-])([0-9]+)/, (_, sign: string, year: string) => sign + year.padStart(6, "0"));
    super(`${padded}.${digits.slice(0, 3)}${offset === "UTC" ? "Z" : offset}`);
    Object.setPrototypeOf(this, new.target.prototype);
    this.text = text;
    this.epochNanoseconds = BigInt(this.getTime() || 0) * BigInt(1e6) + BigInt(digits.slice(3, 9));
  }

  override toJSON(): string {
    return this.getTime() === new Timestamp(this.text).getTime() ? this.text : this.toISOString();
  }
}

/** What a message's headers say of its event. */
export interface Envelope {
  /** The same in every delivery: claim it in the inbox. */
  id: string;
  type: string;
  version: number;
  aggregate: string;
  key: string;
  /** When it occurred, in RFC 3339. */
  time: string;
  /** The other headers, with their names in lower case. */
  headers: Record<string, string>;
}

/** Takes an object or pairs. A value is text, bytes, a list of those, or an attribute of SQS or SNS. */
export function readEnvelope(headers: object | null | undefined): Envelope {
  const given = headers ?? {};
  const pairs: [string, unknown][] =
    Symbol.iterator in given ? Array.from(given as Iterable<[string, unknown]>) : Object.entries(given);
  const attributes = new Map<string, string>();
  const others = new Map<string, string>();
  for (const [spelling, values] of pairs) {
    const name = spelling.toLowerCase();
    const last = (Array.isArray(values) ? values[values.length - 1] : values) as Record<string, unknown> | undefined;
    const value: unknown = last?.["StringValue"] ?? last?.["stringValue"] ?? last?.["Value"] ?? last;
    const text = value instanceof Uint8Array ? new TextDecoder().decode(value) : String(value ?? "");
    if (name.startsWith("ce_")) attributes.set(name.slice(3), text);
    else if (name.startsWith("ce-")) attributes.set(name.slice(3), text.replace(/(%[0-9a-f]{2})+/gi, percentDecode));
    else others.set(name, text);
  }
  try {
    const own = Object.entries(JSON.parse(attributes.get("headers") ?? "{}") as object);
    own.forEach(([name, value]) => others.set(name.toLowerCase(), String(value)));
  } catch {
    throw new MalformedEnvelope("the message's CloudEvents attribute headers is no JSON object: check that a relay sent it");
  }
  for (const name of ["traceparent", "tracestate"]) {
    const value = others.get(name) ?? attributes.get(name);
    if (value !== undefined) others.set(name, value);
  }
  const attribute = (name: string, form = /^/): string => {
    const value = attributes.get(name);
    if (value !== undefined && form.test(value)) return value;
    throw new MalformedEnvelope(`the message has no valid CloudEvents attribute ${name}: pass all of its headers`);
  };
  return {
    id: attribute("id", /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i).toLowerCase(),
    type: attribute("type"),
    version: Number(attribute("dataversion", /^[0-9]{1,10}$/)),
    aggregate: attributes.get("subject") ?? "",
    key: attribute("partitionkey"),
    time: attribute("time"),
    headers: Object.fromEntries(others),
  };
}

/** Takes a message's attributes and body. It may have come through SNS, with or without raw message delivery. */
export function readSqs(attributes: object | null | undefined, body: string): { envelope: Envelope; payload: string } {
  if (Object.keys(attributes ?? {}).indexOf("ce-id") < 0) {
    try {
      const { MessageAttributes, Message } = JSON.parse(body) as { MessageAttributes?: object; Message?: unknown };
      if (typeof Message === "string") [attributes, body] = [MessageAttributes, Message];
    } catch {
      // It is no event, which the next line says.
    }
  }
  return { envelope: readEnvelope(attributes), payload: body };
}

function percentDecode(escapes: string): string {
  return new TextDecoder().decode(Uint8Array.from(escapes.split("%").slice(1), (hex) => parseInt(hex, 16)));
}

/** JSON whose numbers keep their digits. */
type Json = null | boolean | string | { digits: string } | Json[] | Map<string, Json>;
type Length = { min?: number; max?: number };
type Guard = { has: string[] } | { field: string; is: string[] } | { field: string; isNot: string[] };
type Field = { names: [string, ...string[]]; of: Shape; optional?: true; default?: string };
type Shape =
  | { is: "unknown" | "null" | "boolean" }
  | { is: "integer"; min?: string; max?: string; nonzero?: true; big?: true }
  | ({ is: "float" } & Length)
  | ({ is: "text"; format?: string; pattern?: string; time?: true } & Length)
  | { is: "enum"; names: [string, string][]; other?: string }
  | { is: "constant"; value: number | boolean }
  | ({ is: "list"; of: Shape } & Length)
  | { is: "tuple"; of: Shape[] }
  | { is: "map"; of: Shape; keys?: Shape }
  | { is: "union"; of: { guards?: Guard[]; of: Shape }[] }
  | { is: "struct"; fields: Field[]; rest?: Shape | "refused" }
  | { is: "named"; name: string };

/** Each event's versions, with the name of each payload's shape, and the shapes by name. */
type Contracts = { versions: [string, [number, string][]][]; shapes: Record<string, Shape> };

const MAX_DEPTH = 128;
const INTEGER = /^-?[0-9]+$/;
const PATTERNS = new Map<string, RegExp>();

class Mismatch {
  readonly path: string[];
  readonly problem: string;

  constructor(path: string[], problem: string) {
    this.path = path;
    this.problem = problem;
  }
}

function readPayload(contracts: Contracts, type: string, version: number, payload: string): unknown {
  const event = `${JSON.stringify(type)} v${version}`;
  const versions = contracts.versions.find(([name]) => name === type)?.[1];
  if (versions === undefined) throw new UnknownType(`${event} is not among these events: skip it, or export again`);
  if (versions.every(([known]) => known < version)) {
    throw new NewerVersion(`${event} is newer than this reader: export again, and deploy`);
  }
  try {
    // A payload may carry newer forms of its event, by their versions.
    const value = parse(payload);
    const forms = value instanceof Map ? value.get("$outbox") : undefined;
    const form = (known: number): Json | undefined =>
      known === version ? value : known > version && forms instanceof Map ? forms.get(String(known)) : undefined;
    const newest = versions.filter(([known]) => form(known) !== undefined).pop();
    if (newest === undefined) throw new RetiredVersion(`${event} is no longer in the contracts: read it with an earlier export`);
    const data = read(contracts.shapes, { is: "named", name: newest[1] }, form(newest[0]) as Json);
    return { type, version: newest[0], data };
  } catch (error) {
    if (!(error instanceof Mismatch)) throw error;
    const steps = error.path.map((step) => "/" + step.replace(/~/g, "~0").replace(/\//g, "~1"));
    throw new MalformedPayload(event, steps.join(""), error.problem);
  }
}

/** `JSON.parse` rounds. So each number first becomes a string, which ends in `s` where a real one starts with it. */
function parse(text: string): Json {
  try {
    JSON.parse(text);
  } catch {
    throw new Mismatch([], "it is not JSON");
  }
  const marked = text.replace(/"([^"\\]*(?:\\.[^"\\]*)*)"|(-?[0-9][0-9.eE+-]*)/g, '"$2s$1"');
  const unmark = (value: unknown, depth: number): Json => {
    if (typeof value === "string") return value.startsWith("s") ? value.slice(1) : { digits: value.slice(0, -1) };
    if (typeof value !== "object" || value === null) return value as boolean | null;
    if (depth === MAX_DEPTH) throw new Mismatch([], `it is nested more than ${MAX_DEPTH} deep`);
    if (Array.isArray(value)) return value.map((item) => unmark(item, depth + 1));
    const members = new Map<string, Json>();
    for (const name of Object.keys(value)) members.set(name.slice(1), unmark((value as Record<string, unknown>)[name], depth + 1));
    return members;
  };
  return unmark(JSON.parse(marked), 0);
}

function refuse(problem: string, ...step: string[]): never {
  throw new Mismatch(step, problem);
}

function isWithin(size: number, { min, max }: Length): boolean {
  return size >= (min ?? size) && size <= (max ?? size);
}

function matches(pattern: string, text: string): boolean {
  const compiled = PATTERNS.get(pattern) ?? new RegExp(pattern);
  PATTERNS.set(pattern, compiled);
  return compiled.test(text);
}

/** Reads an item or a member, whose step a mismatch gains on its way out. */
function inner(shapes: Contracts["shapes"], shape: Shape, value: Json, step: string | number): unknown {
  try {
    return read(shapes, shape, value);
  } catch (error) {
    if (error instanceof Mismatch) error.path.unshift(String(step));
    throw error;
  }
}

function read(shapes: Contracts["shapes"], shape: Shape, value: Json): unknown {
  const digits = typeof value === "object" && value !== null && "digits" in value ? value.digits : "";
  switch (shape.is) {
    case "named":
      return read(shapes, shapes[shape.name] as Shape, value);
    case "unknown":
      if (Array.isArray(value)) return value.map((item, index) => inner(shapes, shape, item, index));
      if (value instanceof Map) return read(shapes, { is: "map", of: shape }, value);
      if (digits === "") return value;
      return INTEGER.test(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits);
    case "null":
      return value === null ? value : refuse("expected null");
    case "boolean":
      return typeof value === "boolean" ? value : refuse("expected a boolean");
    case "integer": {
      if (!INTEGER.test(digits)) refuse("expected an integer");
      // A double holds 15 digits, and is much faster. The sum turns -0 into 0.
      const exact = digits.length > 15 ? BigInt : (text: string) => Number(text) + 0;
      const number = exact(digits);
      const isInRange = number >= exact(shape.min ?? digits) && number <= exact(shape.max ?? digits);
      if (!isInRange || (shape.nonzero && Number(number) === 0)) refuse("the integer is out of range");
      return shape.big ? BigInt(number) : Number(number);
    }
    case "float": {
      const number = digits === "" ? refuse("expected a number") : Number(digits);
      return Number.isFinite(number) && isWithin(number, shape) ? number : refuse("the number is out of range");
    }
    case "text":
      if (typeof value !== "string") return refuse("expected a string");
      if (shape.pattern && !matches(shape.pattern, value)) refuse(`expected a ${shape.format}`);
      if (shape.time) {
        const time = new Timestamp(value);
        return Number.isNaN(time.getTime()) ? refuse("a Date cannot hold this time") : time;
      }
      if ((shape.min ?? shape.max) === undefined || isWithin(Array.from(value).length, shape)) return value;
      return refuse("the string has a wrong length");
    case "enum":
      if (typeof value !== "string") return refuse("expected a variant's name");
      return shape.names.find(([name]) => name === value)?.[1] ?? shape.other ?? refuse("unknown variant");
    case "constant":
      return (INTEGER.test(digits) ? Number(digits) : value) === shape.value ? shape.value : refuse("unknown variant");
    case "list":
      if (!Array.isArray(value)) return refuse("expected a list");
      if (!isWithin(value.length, shape)) refuse("the list has a wrong length");
      return value.map((item, index) => inner(shapes, shape.of, item, index));
    case "tuple":
      if (!Array.isArray(value) || value.length !== shape.of.length) return refuse(`expected a list of ${shape.of.length}`);
      return shape.of.map((of, index) => inner(shapes, of, value[index] as Json, index));
    case "map":
      if (!(value instanceof Map)) return refuse("expected an object");
      return Object.fromEntries(
        Array.from(value, ([key, item]) => [
          shape.keys ? inner(shapes, shape.keys, { digits: key }, key) : key,
          inner(shapes, shape.of, item, key),
        ]),
      );
    case "struct": {
      if (!(value instanceof Map)) return refuse("expected an object");
      const left = shape.rest ? new Map(value) : undefined;
      const members: [string, unknown][] = [];
      for (const field of shape.fields) {
        const [own, found] = [field.names[0], field.names.find((name) => value.has(name))];
        if (found !== undefined) members.push([own, inner(shapes, field.of, value.get(found) as Json, found)]);
        else if (field.default !== undefined) members.push([own, inner(shapes, field.of, parse(field.default), own)]);
        else if (!field.optional) refuse("the field is missing", own);
        else if (own in Object.prototype) members.push([own, undefined]);
        if (left) field.names.forEach((name) => left.delete(name));
      }
      left?.forEach((item, key) => {
        if (shape.rest === "refused") refuse("unknown field", key);
        else if (shape.rest) members.push([key, inner(shapes, shape.rest, item, key)]);
      });
      return Object.fromEntries(members);
    }
    case "union": {
      let deepest: Mismatch | undefined;
      for (const branch of shape.of.filter(({ guards }) => (guards ?? []).every((guard) => meets(value, guard)))) {
        try {
          return read(shapes, branch.of, value);
        } catch (error) {
          if (!(error instanceof Mismatch)) throw error;
          if (branch.of.is !== "null" && error.path.length > (deepest?.path.length ?? -1)) deepest = error;
        }
      }
      throw deepest ?? new Mismatch([], "unknown variant");
    }
  }
}

function meets(value: Json, guard: Guard): boolean {
  if (!(value instanceof Map)) return false;
  if ("has" in guard) return guard.has.some((name) => value.has(name));
  const tag = value.get(guard.field);
  return typeof tag === "string" && ("is" in guard ? guard.is.includes(tag) : !guard.isNot.includes(tag));
}
