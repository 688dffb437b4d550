// Who takes from a queue or topic.
import type { Schema } from "../../api/client";
import { count } from "../../format";
import { Link, to } from "../../router";
import { Empty } from "../../ui/basics";
import { Table } from "../../ui/Table";
import { Ago } from "../../ui/Time";

export function Consumers({ of: { items, processes }, command }: { of: Schema["Consumers"]; command?: string }) {
  const rows = [
    ...processes.map((process) => ({ process, client: undefined })),
    ...items.map((client) => ({ process: undefined, client })),
  ];
  return (
    <Table
      rows={rows}
      id={(row) => rows.indexOf(row)}
      empty={<Empty title="No process or client takes from it" command={command} />}
      columns={[
        {
          head: "Consumer",
          cell: ({ process, client }) => (client ? client.client : <Link href={to.process(process)}>{process}</Link>),
        },
        { head: "Kind", cell: ({ client }) => client?.protocol.toUpperCase() ?? "Process" },
        { head: "Selector", kind: "wide", cell: ({ client }) => <code>{client?.selector}</code> },
        { head: "Delivered", kind: "number", cell: ({ client }) => client && count(client.delivered) },
        { head: "Last seen", cell: ({ client }) => client && <Ago at={client.seenAt} /> },
      ]}
    />
  );
}
