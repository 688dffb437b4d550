// Incidents grouped by cause. Each leads to its instances, and can be retried as one.
import type { Schema } from "../api/client";
import { useList } from "../api/queries";
import { count } from "../format";
import { Link, to } from "../router";
import { Card, Empty } from "../ui/basics";
import { DialogButton } from "../ui/dialogs";
import { ServerText } from "../ui/ServerText";
import { PagedTable } from "../ui/Table";
import { Ago } from "../ui/Time";
import { BulkDialog } from "./instances/BulkDialog";

type Cause = Schema["IncidentCause"];

const filterOf = ({ process, version, activityId, fault }: Cause) => ({
  process,
  version,
  activity: activityId?.toString(),
  fault,
  status: "incident",
});
const href = (cause: Cause) => (cause.count === 1 ? to.instance(cause.instanceId) : to.instances(filterOf(cause)));

export function Incidents({ process }: { process?: string }) {
  return (
    <Card title="Incidents by cause">
      <PagedTable
        list={useList("/incidents", { process, limit: 10 })}
        id={(cause) => JSON.stringify(filterOf(cause))}
        href={href}
        empty={<Empty title="No incidents">Nothing is waiting for an operator.</Empty>}
        columns={[
          { head: "Count", kind: "number", cell: (cause) => <span className="pill red">{count(cause.count)}</span> },
          {
            head: "Where",
            cell: (cause) => (
              <>
                <Link href={href(cause)}>
                  {cause.process} <span className="muted">v{cause.version}</span>
                </Link>
                <small>{cause.activity}</small>
              </>
            ),
          },
          {
            head: "Cause",
            kind: "wide",
            cell: (cause) => (
              <>
                {cause.fault}
                <small title={cause.message}>
                  <ServerText text={cause.message} />
                </small>
              </>
            ),
          },
          { head: "Latest", cell: (cause) => <Ago at={cause.at} /> },
          {
            head: "Actions",
            kind: "actions",
            cell: (cause) => (
              <DialogButton small needs="operate" dialog={<BulkDialog filter={filterOf(cause)} first="retry" />}>
                {cause.count > 1 ? "Retry all" : "Retry"}
              </DialogButton>
            ),
          },
        ]}
      />
    </Card>
  );
}
