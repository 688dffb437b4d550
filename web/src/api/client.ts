// The one way to the server. Routes, parameters and answers are typed by its OpenAPI document.
import type { components, paths } from "../../generated/api";
import { withQuery, type Query } from "../router";
import { store, stored } from "../store";
import { parse } from "./json";
import { idempotencyKeys } from "./keys";

export type Schema = components["schemas"];
type Method = "get" | "post" | "put" | "patch" | "delete";

export type Route<M extends Method> = {
  [P in keyof paths]: paths[P][M] extends { responses: object } ? (P extends `/api/v1${infer R}` ? R : never) : never;
}[keyof paths];
type Operation<M extends Method, R extends string> = paths[`/api/v1${R}` & keyof paths][M];
type Given<T> = [NonNullable<T>] extends [never] ? object : NonNullable<T>;
type Json<T> = T extends { content: { "application/json": infer B } } ? B : undefined;

type Success<O> = O extends { responses: infer A } ? Json<A[keyof A & (200 | 201 | 202 | 204)]> : never;
type Together<O> = O extends { parameters: { path?: infer P; query?: infer Q } } ? Given<P> & Given<Q> : never;

/** Those of the path and of the query together, worked out route by route, which spares the compiler every pairing. */
export type Params<M extends Method, R extends string> = R extends unknown ? Together<Operation<M, R>> : never;
export type Answer<M extends Method, R extends string> = R extends unknown ? Success<Operation<M, R>> : never;
type Body<M extends Method, R extends string> =
  Operation<M, R> extends { requestBody?: infer B } ? Json<NonNullable<B>> : never;

export class ApiError extends Error {
  constructor(readonly problem: Schema["Problem"]) {
    super(problem.detail);
  }
}

/** Who acts, on a server that has no tokens to tell. */
export const operator = stored("operator");
/** The server has asked for a token. */
export const needsSignIn = store(false);
/** Countdowns go by the server's clock, which may be this many milliseconds ahead of the browser's. */
export const skew = store(0);

export function url(route: string, params: object) {
  const rest = { ...params } as Query;
  const path = route.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = rest[name];
    delete rest[name];
    return encodeURIComponent(String(value));
  });
  return withQuery(`/api/v1${path}`, rest);
}

export const keys = idempotencyKeys(stored("keys", "sessionStorage"));

const IN_DOUBT = "The change may or may not have been made. Try it again unchanged, and it is made only once.";

type Request = RequestInit & { headers?: Record<string, string> };

/** An answer, read to its end. */
export interface Reply {
  response: Response;
  text: string;
  isChange: boolean;
}

/** Any answer, whatever its status. Only a request that changes something has an idempotency key. */
export async function exchange(address: string, init: Request, isChange = init.method !== "GET"): Promise<Reply> {
  // A header holds bytes, which the server reads as UTF-8.
  const name = String.fromCharCode(...new TextEncoder().encode(operator.get()));
  const once = isChange ? keys.keyFor(address, init) : undefined;
  const headers = {
    ...(once && { "Idempotency-Key": once.key }),
    ...(once && name ? { "Baton-Operator": name } : {}),
    ...init.headers,
  };
  const reply = await fetch(address, { ...init, headers })
    .then(async (response) => ({ response, text: await response.text(), isChange }))
    .catch(() => undefined);
  // Once an instance has a message, it has been sent, whatever the answer is.
  once?.end(!!reply && (reply.response.ok || reply.response.headers.has("baton-instance-id")));
  if (!reply) throw new Error(`Baton cannot be reached.${isChange ? ` ${IN_DOUBT}` : ""}`);
  // The header has whole seconds, so only a clear difference counts.
  const ahead = Date.parse(reply.response.headers.get("date") ?? "") + 500 - Date.now();
  if (Math.abs(ahead - skew.get()) > 5000) skew.set(Math.abs(ahead) > 5000 ? ahead : 0);
  return reply;
}

export function read({ response: { ok, status, statusText: title, headers }, text, isChange }: Reply): unknown {
  if (ok) return text ? parse(text) : undefined;
  if (status === 401) needsSignIn.set(true);
  const problem = headers.get("content-type")?.includes("problem+json")
    ? (parse(text) as Schema["Problem"])
    : { status, title, detail: `The server answered ${status} ${title}`.trim() };
  const doubt = isChange && status >= 500 ? `. ${IN_DOUBT}` : "";
  throw new ApiError({ ...problem, detail: problem.detail + doubt });
}

export const getUnchecked = async (route: string, params: object) =>
  read(await exchange(url(route, params), { method: "GET" }));

export function get<R extends Route<"get">>(route: R, params: Params<"get", R>) {
  return getUnchecked(route, params) as Promise<Answer<"get", R>>;
}

/** With `etag`, the change is made only to the thing as it was read. Null stands for a thing that did not exist. */
function change<M extends Method>(method: M) {
  return async <R extends Route<M>>(route: R, params: Params<M, R>, body?: Body<M, R>, etag?: string | null) => {
    const headers = {
      ...(body !== undefined && { "content-type": "application/json" }),
      ...(etag === null ? { "If-None-Match": "*" } : etag ? { "If-Match": etag } : {}),
    };
    const request = { method: method.toUpperCase(), body: JSON.stringify(body), headers };
    return read(await exchange(url(route, params), request)) as Answer<M, R>;
  };
}

export const post = change("post");
export const put = change("put");
export const patch = change("patch");
export const remove = change("delete");
