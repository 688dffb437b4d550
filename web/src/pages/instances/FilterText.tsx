// A filter of instances as people read it, with its activity by name.
import { useQueries } from "@tanstack/react-query";
import type { Params } from "../../api/client";
import { structureQuery, useAll } from "../../api/queries";
import { activityLabel, liveCount } from "../../format";
import { inWords } from "./filter";

export type Filter = Params<"post", "/jobs">;

/**
 * Links name an activity by its id, which is exact and tells a reader nothing. Without a version, it stands for an
 * activity in each that has live instances. The name is blank until it is known.
 */
export function useActivityName({ process, version, activity }: Filter) {
  const isId = !!process && /^\d+$/.test(activity ?? "");
  const all = useAll("/processes/{name}/versions", { name: process ?? "" }, { enabled: isId && !version });
  const used = all.data?.filter(({ counts }, at) => at === 0 || liveCount(counts) > 0) ?? [];
  const versions = !isId ? [] : version ? [Number(version)] : used.map((one) => one.version);
  const structures = useQueries({ queries: versions.map((one) => structureQuery(process ?? "", one)) });
  if (!isId) return activity ?? "";
  if (all.isLoading || structures.some((one) => one.isPending)) return "";
  const nodes = structures.flatMap(({ data }) => data?.nodes[Number(activity)] ?? []);
  return [...new Set(nodes.map(activityLabel))].join(" or ") || "(unknown)";
}

export const FilterText = ({ filter }: { filter: Filter }) => inWords(filter, useActivityName(filter));
