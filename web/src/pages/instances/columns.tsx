// What lists show of an instance.
import { useQuery } from "@tanstack/react-query";
import type { Schema } from "../../api/client";
import { structureQuery } from "../../api/queries";
import { activityLabel, duration, isLive } from "../../format";
import { InstanceLink, Keys, Status } from "../../ui/basics";
import type { Column } from "../../ui/Table";
import { Elapsed, Moment } from "../../ui/Time";

type Summary = Schema["ListedInstance"];

/** The activities at which it waits, or has its incident. */
export function Where({ instance: { process, version, activityIds } }: { instance: Summary }) {
  const nodes = useQuery({ ...structureQuery(process, version), enabled: activityIds.length > 0 }).data?.nodes;
  const labels = activityIds.flatMap((id) => (nodes?.[id] ? [activityLabel(nodes[id])] : []));
  return labels.length > 0 && `at ${labels.join(", ")}`;
}

export const Lifetime = ({ of }: { of: Summary }) =>
  isLive(of.status) ? <Elapsed since={of.startedAt} /> : duration(Date.parse(of.updatedAt) - Date.parse(of.startedAt));

/** What a list asks for, to fill the column of keys. */
export const WITH_KEYS = { include: "correlations" };

export const instanceColumns = {
  id: { head: "Instance", cell: ({ id }) => <InstanceLink id={id} /> },
  process: {
    head: "Process",
    cell: ({ process, version }) => (
      <>
        {process} <span className="muted">v{version}</span>
      </>
    ),
  },
  keys: { head: "Keys", cell: ({ correlations }) => <Keys of={correlations?.slice(0, 2) ?? []} /> },
  status: { head: "Status", cell: ({ status }) => <Status is={status} /> },
  where: { head: "Where", kind: "wide", cell: (instance) => <Where instance={instance} /> },
  started: { head: "Started", cell: ({ startedAt }) => <Moment at={startedAt} /> },
  lifetime: { head: "Duration", kind: "number", cell: (instance) => <Lifetime of={instance} /> },
} satisfies Record<string, Column<Summary>>;
