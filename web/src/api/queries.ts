// Reading from the server. A query's key starts with its route, by which `live.ts` knows when to read it again.
import { keepPreviousData, QueryClient, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { ApiError, getUnchecked, type Answer, type Params, type Route } from "./client";
import { shared } from "./json";

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      retry: (failures, error) => failures < 2 && !(error instanceof ApiError && error.problem.status < 500),
      refetchOnWindowFocus: false,
      // Baton may well be on this machine, whatever the browser thinks of the network.
      networkMode: "always",
      gcTime: 60_000,
      // The library's own would copy an exact number as an ordinary object.
      structuralSharing: shared,
    },
    mutations: { networkMode: "always" },
  },
});

/** A deployed version never changes. */
export const STRUCTURE = "/processes/{name}/versions/{version}";
export const isFixed = (route: unknown) => String(route).startsWith(STRUCTURE);

/** After the operator has changed something. */
export const refreshed = () => queries.invalidateQueries({ predicate: (query) => !isFixed(query.queryKey[0]) });
export const refresh = () => void refreshed();

export interface Options {
  enabled?: boolean;
  /** For what the server announces no changes of. */
  refetchInterval?: number | false;
  /** Show the answer to the earlier parameters until the new one is there. */
  keep?: boolean;
  /** It is read once, since what an operator chooses from or confirms must not change under their hand. */
  holdsStill?: boolean;
}

/** Its callers have checked the parameters. Checking them again, for any route at all, is too much for the compiler. */
function reading<T>(route: string, params: unknown) {
  const queryFn = () => getUnchecked(route, params as object) as Promise<T>;
  return { queryKey: [route, params], queryFn, staleTime: isFixed(route) ? Infinity : 0 };
}

export function apiQuery<R extends Route<"get">>(route: R, params: Params<"get", R>) {
  return reading<Answer<"get", R>>(route, params);
}

export function useApi<R extends Route<"get">>(route: R, params: Params<"get", R>, given: Options = {}) {
  const { keep, holdsStill, ...options } = given;
  return useQuery<Answer<"get", R>>({
    ...reading<Answer<"get", R>>(route, params),
    ...(holdsStill && { queryKey: [route, params, "still"], staleTime: "static", gcTime: 0 }),
    ...options,
    placeholderData: keep ? keepPreviousData : undefined,
  });
}

export const structureQuery = (name: string, version: number) =>
  apiQuery(STRUCTURE, { name, version: String(version) });
export const useStructure = (name: string, version: number) => useQuery(structureQuery(name, version));

/** The routes that answer in pages. */
type Paged = { [R in Route<"get">]: "cursor" extends keyof Params<"get", R> ? R : never }[Route<"get">];
type Item<R extends string> = Answer<"get", R> extends { items: (infer T)[] } ? T : never;
interface Page<T> {
  items: T[];
  next: string | null;
}

/** A search may answer with an empty page that is not the end. So many are read before the operator is asked. */
const EMPTY_PAGES = 10;

async function page<T>(route: string, params: unknown, cursor?: string, more: object = {}) {
  for (let tries = 1; ; tries++) {
    const found = (await getUnchecked(route, { ...(params as object), ...more, cursor })) as Page<T>;
    if (found.items.length || found.next === null || tries === EMPTY_PAGES) return found;
    cursor = found.next;
  }
}

type Listing = Pick<Options, "enabled" | "refetchInterval">;

function usePages<T>(route: string, params: unknown, options?: Listing) {
  return useInfiniteQuery({
    queryKey: [route, params, "pages"],
    queryFn: ({ pageParam }) => page<T>(route, params, pageParam),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (last) => last.next,
    select: (data) => data.pages.flatMap((one) => one.items),
    ...options,
  });
}

function useEveryPage<T>(route: string, params: unknown, options?: Listing) {
  const queryFn = async () => {
    const items: T[] = [];
    for (let cursor: string | null | undefined; cursor !== null && items.length < 10_000;) {
      const found: Page<T> = await page<T>(route, params, cursor, { limit: 1000 });
      items.push(...found.items);
      cursor = found.next;
    }
    return items;
  };
  return useQuery({ queryKey: [route, params, "all"], queryFn, ...options });
}

/** A list that grows on request. */
export function useList<R extends Paged>(route: R, params: Params<"get", R>, options?: Listing) {
  return usePages<Item<R>>(route, params, options);
}

/** The whole of a list of names, up to 10,000. */
export function useAll<R extends Paged>(route: R, params: Params<"get", R>, options?: Listing) {
  return useEveryPage<Item<R>>(route, params, options);
}
