// A filter of instances, as people read it.
import { useQuery } from "@tanstack/react-query";
import type { Params } from "../../api/client";
import { structureQuery } from "../../api/queries";
import { activityLabel, moment } from "../../format";

export type Filter = Params<"post", "/jobs">;

/** Links name an activity by its id, which is exact and tells a reader nothing. */
export function useActivityName({ process, version, activity }: Filter) {
  const enabled = !!process && !!version && /^\d+$/.test(activity ?? "");
  const nodes = useQuery({ ...structureQuery(process ?? "", Number(version)), enabled }).data?.nodes;
  const node = enabled ? nodes?.[Number(activity)] : undefined;
  return node ? activityLabel(node) : (activity ?? "");
}

export function FilterText({ filter }: { filter: Filter }) {
  const activity = useActivityName(filter);
  const inWords = ([name, value]: [string, unknown]) =>
    name.startsWith("started")
      ? `started ${name === "startedAfter" ? "after" : "before"} ${moment(String(value))}`
      : `${name} ${name === "activity" ? activity : String(value)}`;
  return Object.entries(filter)
    .filter(([, value]) => value != null)
    .map(inWords)
    .join(", ");
}
