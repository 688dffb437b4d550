// The deployed processes, with their instances by status.
import type { Schema } from "../api/client";
import { useAll } from "../api/queries";
import { STATUSES, usedFirst } from "../format";
import { Link, navigate, to, type Query } from "../router";
import { API, Button, Card, Empty, Loaded, Page, Status, Count } from "../ui/basics";
import { NameFilter, useNameFilter } from "../ui/NameFilter";
import { Table, type Column } from "../ui/Table";
import { Ago } from "../ui/Time";

export function countColumns<T extends Pick<Schema["Process"], "counts">>(filter: (row: T) => Query): Column<T>[] {
  return STATUSES.map((status) => ({
    head: status.replace(/^./, (first) => first.toUpperCase()),
    kind: "number",
    cell: (row) => (
      <Count n={row.counts[status]} alarming={status === "incident"} href={to.instances({ ...filter(row), status })} />
    ),
  }));
}

export function ProcessesPage() {
  const fits = useNameFilter();
  return (
    <Page
      title="Processes"
      actions={
        <>
          <NameFilter />
          <Button look="primary" icon="upload" needs="deploy" onClick={() => navigate("/deploy")}>
            Deploy
          </Button>
        </>
      }
    >
      <Card>
        <Loaded from={useAll("/processes", {})}>
          {(all) => (
            <Table
              rows={usedFirst(all.filter(fits))}
              id={({ name }) => name}
              href={({ name }) => to.process(name)}
              empty={
                all.length ? (
                  <Empty title="No process has such a name" />
                ) : (
                  <Empty
                    title="No processes yet"
                    command={`curl ${API}/deployments --data-binary @process-defs/order.xml`}
                  >
                    <Link href="/deploy">Drop their files here</Link>, or post one:
                  </Empty>
                )
              }
              columns={[
                {
                  head: "Process",
                  kind: "wide",
                  cell: ({ name, version, retired }) => (
                    <>
                      <Link href={to.process(name)}>{name}</Link> <span className="muted">v{version}</span>{" "}
                      {retired && <Status is="retired" />}
                    </>
                  ),
                },
                ...countColumns<Schema["Process"]>(({ name }) => ({ process: name })),
                {
                  head: "Language",
                  cell: ({ language, dialect }) =>
                    language === "bpel" ? `WS-BPEL${dialect ? ` (${dialect})` : ""}` : "Compact",
                },
                { head: "Deployed", cell: ({ deployedAt }) => <Ago at={deployedAt} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
