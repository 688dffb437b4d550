// Idempotency keys. A request keeps its key until it is known to have been carried out, so sending it again does only
// what the server has not done yet. That holds from another dialog too, and after a reload.

interface Entry {
  key: string;
  /** When it was last sent. */
  at: number;
  /** Each one that arrives does its work anew. Any other sets a state, which the server compares first. */
  adds: boolean;
}

const ADDS = /\/(messages|run|replay|jobs|operations\/[^/?]+)(\?|$)/;
/** After this, a new dialog that sends the same again means it. */
const KEPT_MS = 15 * 60_000;

// Browsers give `randomUUID` and digests only to HTTPS and to this machine.
const freshKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Tells requests apart without keeping what they say. Should two collide, the server refuses the second. */
function fingerprint(text: string) {
  const hash = (factor: number) => {
    let sum = 0;
    for (let at = 0; at < text.length; at++) sum = Math.imul(sum ^ (sum >>> 15) ^ text.charCodeAt(at), factor);
    return sum;
  };
  return `${text.length} ${hash(0x01000193)} ${hash(0x5bd1e995)}`;
}

const contents = (body: RequestInit["body"]) =>
  body instanceof FormData
    ? [...body.values()].map((part) => (part instanceof File ? [part.name, part.size] : part))
    : body;

/** `storage` has, as text, the keys that are to outlast the page. */
export function idempotencyKeys(storage: { get: () => string; set: (text: string) => void }) {
  const entries = new Map<string, Entry & { unanswered?: number; isDone?: boolean }>();
  try {
    for (const [id, entry] of JSON.parse(storage.get() || "[]") as [string, Entry][]) entries.set(id, entry);
  } catch {
    entries.clear();
  }
  const save = () => {
    const open = [...entries].filter(([, { adds, isDone }]) => adds && !isDone);
    storage.set(JSON.stringify(open.map(([id, { key, at, adds }]) => [id, { key, at, adds }])));
  };
  let action = 0;

  /** The operator turns to another action. A stored answer must not stand in for a change that they now ask for. */
  function beginAction(now = Date.now()) {
    action++;
    for (const [id, { at, adds, unanswered, isDone }] of entries)
      if (!unanswered && (isDone || !adds || now - at > KEPT_MS)) entries.delete(id);
    save();
  }

  /** Call `end` once the request has its answer or has failed. */
  function keyFor(address: string, { method, body, headers }: RequestInit) {
    const [id, sentIn] = [fingerprint(JSON.stringify([method, address, headers, contents(body)])), action];
    const entry = entries.get(id) ?? { key: freshKey(), at: 0, adds: method === "POST" && ADDS.test(address) };
    entries.set(id, Object.assign(entry, { at: Date.now(), unanswered: (entry.unanswered ?? 0) + 1 }));
    save();
    const end = (isDone: boolean) => {
      entry.unanswered = (entry.unanswered ?? 1) - 1;
      entry.isDone ||= isDone;
      // A dialog that was opened while it was under way may be about to repeat it.
      if (isDone && sentIn === action) entries.delete(id);
      save();
    };
    return { key: entry.key, end };
  }

  return { beginAction, keyFor };
}
