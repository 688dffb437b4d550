// Numbers, times and names, as people read them.
import type { Schema } from "./api/client";

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (n: number) => whole.format(n);
export const compact = (n: number) => short.format(n);
export const plural = (n: number, one: string, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const sum = (numbers: number[]) => numbers.reduce((total, n) => total + n, 0);
export const most = (numbers: number[], least = 0) => numbers.reduce((top, n) => Math.max(top, n), least);
export const clip = (text: string, length: number) => (text.length > length ? `${text.slice(0, length)}…` : text);

export function bytes(n: number) {
  return n < 1000 ? `${n} B` : n < 1e6 ? `${(n / 1e3).toFixed(1)} kB` : `${(n / 1e6).toFixed(1)} MB`;
}

/** In its two largest units. */
export function duration(ms: number) {
  if (ms < 1000) return `${Math.round(Math.max(ms, 0))} ms`;
  if (ms < 10_000) return `${Number((ms / 1000).toFixed(1))} s`;
  const s = Math.round(ms / 1000);
  const pair = (size: number, unit: string, lesser: number, lesserUnit: string) => {
    const rest = Math.floor((s % size) / lesser);
    return `${Math.floor(s / size)} ${unit}${rest ? ` ${rest} ${lesserUnit}` : ""}`;
  };
  if (s < 60) return `${s} s`;
  return s < 3600 ? pair(60, "min", 1, "s") : s < 86400 ? pair(3600, "h", 60, "min") : pair(86400, "d", 3600, "h");
}

const two = (n: number) => String(n).padStart(2, "0");

/** Times are in the browser's zone. */
export function clock(at: string | number) {
  const time = new Date(at);
  return `${two(time.getHours())}:${two(time.getMinutes())}:${two(time.getSeconds())}`;
}

export function moment(at: string | number) {
  const time = new Date(at);
  return `${time.getFullYear()}-${two(time.getMonth() + 1)}-${two(time.getDate())} ${clock(at)}`;
}

/** As the clocks of that zone show it, with their offset. A browser may not know a zone that the server does. */
export function momentIn(at: string, timeZone: string) {
  try {
    // Swedish writes dates as ISO 8601 does.
    const time = new Date(at).toLocaleString("sv", { timeZone });
    const parts = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "short" }).formatToParts(new Date(at));
    return `${time} ${parts.find(({ type }) => type === "timeZoneName")?.value}`;
  } catch {
    return at;
  }
}

export const isId = (text: string) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);

/** Ids begin with their time, so it is the end that tells them apart. */
export const shortId = (id: string) => id.slice(-8);

/** A name in standard WS-BPEL comes with its namespace. */
export const localName = (name: string) => name.replace(/^\{.*\}/, "");

export function source(from: Schema["Source"]) {
  return "operation" in from
    ? `operation ${from.operation}`
    : "queue" in from
      ? `queue ${from.queue}`
      : `topic ${from.topic}`;
}

export const activityLabel = (node: Schema["ProcessNode"]) =>
  node.name ?? `${node.element || "block"} at line ${node.line}`;

/** One word of a shell command. */
export const shellWord = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

export const STATUSES = ["running", "incident", "suspended", "completed", "faulted", "terminated"] as const;
export const isLive = (status: string) => ["running", "incident", "suspended"].includes(status);
export const liveCount = (counts: Record<string, number>) =>
  sum(Object.entries(counts).map(([status, n]) => (isLive(status) ? n : 0)));

export const ACTIONS: Record<Schema["JobAction"], string> = {
  retry: "Retry",
  skip: "Skip",
  suspend: "Suspend",
  resume: "Resume",
  terminate: "Terminate",
  fireTimer: "Fire timer",
  setVariables: "Set variables",
  migrate: "Migrate",
};

/** In their order, but with those that have never been used at the end. */
export const usedFirst = <T extends { counts: Record<string, number> }>(all: T[]) =>
  all.toSorted((a, b) => Number(Object.values(b.counts).some(Boolean)) - Number(Object.values(a.counts).some(Boolean)));
