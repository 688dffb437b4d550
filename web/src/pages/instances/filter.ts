// A filter of instances: as the address has it, as the form's fields show it, and in words.
import { moment } from "../../format";

export type Values = Partial<Record<string, string>>;

const MAIN = ["key", "process", "status", "variable", "value"];
export const FURTHER = ["id", "version", "activity", "fault", "parent", "startedAfter", "startedBefore"];

const isTime = (name: string) => name.startsWith("started");

/** Those of an address's parameters that filter. */
export const filterIn = (params: Values): Values =>
  Object.fromEntries([...MAIN, ...FURTHER].flatMap((name) => (params[name] ? [[name, params[name]]] : [])));

/** `activity` is the name of the filter's activity. */
export const asFields = (filter: Values, activity: string): Values =>
  Object.fromEntries(
    Object.entries(filter).map(([name, value = ""]) => [
      name,
      isTime(name) ? moment(value).replace(" ", "T") : name === "activity" ? activity : value,
    ]),
  );

/** The filter with what has been typed over it. A field that was left alone keeps its exact value. */
export function withEdits(filter: Values, edits: Values, activity: string): Values {
  const typed = Object.entries(edits).map(([name, text]) => [
    name,
    isTime(name) && text ? new Date(text).toJSON() : text,
  ]);
  const next: Values = { ...filter, ...Object.fromEntries(typed) };
  if (!next.process) return filterIn({ ...next, version: "", activity: "" });
  // An id tells activities of one name apart, but only in its own version.
  const isElsewhere = next.process !== filter.process || (next.version || undefined) !== filter.version;
  if (isElsewhere && edits.activity === undefined && activity) next.activity = activity;
  return filterIn(next);
}

export function inWords(filter: object, activity: string) {
  const phrase = ([name, value]: [string, unknown]) =>
    isTime(name)
      ? `started ${name === "startedAfter" ? "after" : "before"} ${moment(String(value))}`
      : `${name} ${name === "activity" ? activity || "…" : String(value)}`;
  return Object.entries(filter)
    .filter(([, value]) => value != null)
    .map(phrase)
    .join(", ");
}
