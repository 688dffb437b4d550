// Idempotency keys. When an action is tried again, each of its requests has the key that it had before, so that the
// server does only what it has not done yet.

/** The key of each request that an action has sent. */
export type Keys = Map<string, string>;

let current: Keys | undefined;

/** Runs one try of an action. */
export async function withKeys<T>(keys: Keys, run: () => Promise<T>) {
  current = keys;
  try {
    return await run();
  } finally {
    if (current === keys) current = undefined;
  }
}

// Browsers give `randomUUID` only to HTTPS and to this machine.
const fresh = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

const described = (body: RequestInit["body"]) =>
  body instanceof FormData ? [...body].map(([name, part]) => [name, part instanceof File ? part.size : part]) : body;

/** `release` is for a refusal, which leaves nothing to repeat. */
export function keyFor(address: string, { method, body }: RequestInit) {
  const [keys, request] = [current, JSON.stringify([method, address, described(body)])];
  const key = keys?.get(request) ?? fresh();
  keys?.set(request, key);
  return { key, release: () => keys?.delete(request) };
}
