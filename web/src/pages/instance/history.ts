// An instance's history, which only ever grows: each reading asks for what follows the last event that it has.
import { useQueries, useQuery } from "@tanstack/react-query";
import { get, type Schema } from "../../api/client";
import { queries, structureQuery } from "../../api/queries";
import { PREVIEW_BYTES } from "../../ui/Value";

export type Event = Schema["Event"];
export interface History {
  events: Event[];
  isWhole: boolean;
}

const ROUTE = "/instances/{id}/history";
/** So many are read in one go. */
const BATCH = 25_000;

async function extend(id: string, known: Event[]): Promise<History> {
  const added: Event[] = [];
  const last = known.at(-1)?.id;
  let cursor: string | null | undefined = last;
  do {
    const page: Schema["Page_Event"] = await get(ROUTE, { id, cursor, limit: 200, maxValueBytes: PREVIEW_BYTES });
    added.push(...page.items.filter((event) => event.id !== last));
    cursor = page.next;
  } while (cursor !== null && added.length < BATCH);
  return { events: added.length ? known.concat(added) : known, isWhole: cursor === null };
}

export function useHistory(id: string) {
  const queryKey = [ROUTE, id];
  const known = () => queries.getQueryData<History>(queryKey);
  const history = useQuery({
    queryKey,
    queryFn: () => {
      const before = known();
      // Beyond one batch, it is the operator who asks for more.
      return before && !before.isWhole ? before : extend(id, before?.events ?? []);
    },
    structuralSharing: false,
  });
  const readOn = () => {
    queries.setQueryData<History>(queryKey, (before) => before && { ...before, isWhole: true });
    void history.refetch();
  };
  return { data: history.data, error: history.error, readOn };
}

const allOrNone = (results: { data?: Schema["Structure"] }[]) =>
  results.every((one) => one.data) ? results.flatMap((one) => one.data ?? []) : undefined;

/** Of every version that the instance has run. */
export function useStructures(process: string, versions: number[]) {
  return useQueries({
    queries: [...new Set(versions)].map((version) => structureQuery(process, version)),
    combine: allOrNone,
  });
}

/** The value or body that an event carries. */
export function carried(event: Event): unknown {
  return "value" in event
    ? event.value
    : "body" in event
      ? event.body
      : "fault" in event
        ? event.fault?.body
        : undefined;
}

export async function carriedWhole(id: string, event: Event) {
  if (!event.truncated) return carried(event);
  const [whole] = (await get(ROUTE, { id, cursor: event.id, limit: 1 })).items;
  return whole && carried(whole);
}
