// Users' JSON keeps its numbers as they were written: a 20-digit id or a price of 10.10 is shown and edited intact.

interface Exact {
  rawJSON?: (text: string) => object;
  isRawJSON?: (value: unknown) => value is { rawJSON: string };
}
const { rawJSON, isRawJSON } = JSON as Exact;

/** The fields in which the API has users' values. */
const CONTENT = new Set(["body", "value", "variables", "parameters"]);
const INEXACT = /[:,[]\s*-?(?:[\d.]{16}|\d+\.\d*0\s*[,\]}]|[\d.]+[eE])/;

export function parse(text: string): unknown {
  if (!rawJSON || !INEXACT.test(text)) return JSON.parse(text);
  const keep = (_: string, value: unknown, context?: { source?: string }) =>
    typeof value === "number" && context?.source && context.source !== String(value) ? rawJSON(context.source) : value;
  return plain(JSON.parse(text, keep));
}

/** The API's own numbers are for calculating. */
function plain(value: unknown): unknown {
  if (isRawJSON?.(value)) return Number(value.rawJSON);
  if (Array.isArray(value)) return value.map(plain);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, field]) => [name, CONTENT.has(name) ? field : plain(field)]),
  );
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
