// Users' JSON stays as it was written: a 20-digit id, a price of 10.10 and the order of fields are shown and edited intact.

interface Exact {
  rawJSON?: (text: string) => object;
  isRawJSON?: (value: unknown) => value is { rawJSON: string };
}
const { rawJSON, isRawJSON } = JSON as Exact;

/** The fields in which the API has users' values. */
const CONTENT = new Set(["body", "value", "variables", "parameters", "properties"]);
/** A number that JavaScript may write in another way. */
const INEXACT = /[:,[]\s*(?:-0|-?(?:[\d.]{16}|0\.0{6}|\d+\.\d*0\s*[,\]}]|[\d.]+[eE]))/;
/** JavaScript sorts fields that are named by numbers, so while they are parsed their names start with one more `#`. */
const NUMBERED = /([{,]\s*")((?:[#\d]|\\u0023|\\u003\d)+"\s*:)/g;

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !isRawJSON?.(value);

/** An object that lists its fields in this order, whatever their names. */
function ordered(fields: [string, unknown][]): object {
  const [object, names] = [Object.fromEntries(fields), fields.map(([name]) => name)];
  return Object.keys(object).every((name, at) => name === names[at])
    ? object
    : new Proxy(object, { ownKeys: () => names });
}

function revive(_: string, value: unknown, context?: { source?: string }) {
  const source = context?.source;
  if (typeof value === "number") return rawJSON && source && source !== String(value) ? rawJSON(source) : value;
  if (!isObject(value) || Array.isArray(value)) return value;
  return ordered(Object.entries(value).map(([name, field]) => [name.replace(/^#(?=[#\d]+$)/, ""), field]));
}

export function parse(text: string): unknown {
  const marked = text.replace(NUMBERED, "$1#$2");
  return marked.length === text.length && !INEXACT.test(text) ? JSON.parse(text) : plain(JSON.parse(marked, revive));
}

/** The API's own numbers are for calculating. */
function plain(value: unknown): unknown {
  if (isRawJSON?.(value)) return Number(value.rawJSON);
  if (Array.isArray(value)) return value.map(plain);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [name, CONTENT.has(name) ? field : plain(field)]),
  );
}

/** `after`, made of the parts of `before` that have not changed, so that what shows those is not drawn again. */
export function shared(before: unknown, after: unknown): unknown {
  if (isRawJSON?.(before) && isRawJSON(after) && before.rawJSON === after.rawJSON) return before;
  if (before === after || !isObject(before) || !isObject(after)) return after;
  const isList = Array.isArray(after);
  // Only what JSON has is taken apart.
  if (Array.isArray(before) !== isList || !(isList || Object.getPrototypeOf(after) === Object.prototype)) return after;
  const names = Object.keys(before);
  const fields = Object.entries(after).map(([name, field]): [string, unknown] => [
    name,
    Object.hasOwn(before, name) ? shared(before[name], field) : field,
  ]);
  if (
    names.length === fields.length &&
    fields.every(([name, field], at) => name === names[at] && field === before[name])
  )
    return before;
  return isList ? fields.map(([, field]) => field) : ordered(fields);
}

/** What someone typed as JSON, with an error that says where it was typed. */
export function typed(what: string, text: string): unknown {
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`${what} is not JSON: ${(error as Error).message}. Text needs double quotes.`);
  }
  return (parse(`{"value":${text}}`) as { value: unknown }).value;
}

export const pretty = (value: unknown) => JSON.stringify(value ?? null, null, 2);
