// The libraries: schemas, WSDL, stylesheets, queries and value tables that processes share.
import type { Schema } from "../../api/client";
import { useAll } from "../../api/queries";
import { bytes, count } from "../../format";
import { Link, to } from "../../router";
import { Card, Count, Empty, Loaded, Page } from "../../ui/basics";
import { NameFilter, useNameFilter } from "../../ui/NameFilter";
import { Table, type Column } from "../../ui/Table";
import { Ago } from "../../ui/Time";

/** The server announces no changes of libraries. */
export const POLLED = { refetchInterval: 5000 };

export function versionColumns<T extends Schema["LibraryVersion"]>(): Column<T>[] {
  return [
    {
      head: "Imports",
      cell: ({ imports }) =>
        imports.map((name, at) => (
          <span key={name}>
            {at > 0 && ", "}
            <Link href={to.library(name)}>{name}</Link>
          </span>
        )),
    },
    { head: "Files", kind: "number", cell: ({ files }) => count(files) },
    { head: "Size", kind: "number", cell: (one) => bytes(one.bytes) },
    { head: "Deployed", cell: ({ deployedAt }) => <Ago at={deployedAt} /> },
  ];
}

export function LibrariesPage() {
  const fits = useNameFilter();
  return (
    <Page
      title="Libraries"
      about="Schemas, WSDL, stylesheets, queries and value tables that processes share."
      actions={<NameFilter />}
    >
      <Card>
        <Loaded from={useAll("/libraries", {}, POLLED)}>
          {(all) => (
            <Table
              rows={all.filter(fits)}
              id={({ name }) => name}
              href={({ name }) => to.library(name)}
              empty={
                all.length ? (
                  <Empty title="No library has such a name" />
                ) : (
                  <Empty title="No libraries yet" command={`baton libraries deploy canonical --url ${location.origin}`}>
                    Deploy a folder as one:
                  </Empty>
                )
              }
              columns={[
                {
                  head: "Library",
                  kind: "wide",
                  cell: ({ name, version }) => (
                    <>
                      <Link href={to.library(name)}>{name}</Link> <span className="muted">v{version}</span>
                    </>
                  ),
                },
                {
                  head: "Users",
                  kind: "number",
                  cell: ({ name, users }) => <Count n={users} href={to.library(name)} />,
                },
                ...versionColumns<Schema["Library"]>(),
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
