// Who takes from a queue or topic.
import type { ReactNode } from "react";
import type { Schema } from "../../api/client";
import { count } from "../../format";
import { Link, to } from "../../router";
import { Empty } from "../../ui/basics";
import { Table } from "../../ui/Table";
import { Ago } from "../../ui/Time";
import { BridgeStatus } from "../Bridges";

interface Row {
  who: ReactNode;
  kind: string;
  clientId?: string | null;
  selector?: string | null;
  delivered?: number;
  seen?: ReactNode;
}

export const consumersIn = ({ items, processes, bridges }: Schema["Consumers"]): Row[] => [
  ...processes.map((process) => ({ who: <Link href={to.process(process)}>{process}</Link>, kind: "Process" })),
  ...bridges.map(({ bridge, route, state, forwarded }) => ({
    who: `${bridge} · ${route}`,
    kind: "Bridge",
    delivered: forwarded,
    seen: <BridgeStatus is={state} />,
  })),
  ...items.map(({ client, clientId, protocol, selector, delivered, seenAt }) => ({
    who: client,
    kind: protocol === "openwire" ? "OpenWire" : protocol.toUpperCase(),
    clientId,
    selector,
    delivered,
    seen: <Ago at={seenAt} />,
  })),
];

export function Consumers({ of, command }: { of: Schema["Consumers"]; command?: string }) {
  const rows = consumersIn(of);
  return (
    <Table
      rows={rows}
      id={(row) => rows.indexOf(row)}
      empty={<Empty title="No process, bridge or client takes from it" command={command} />}
      columns={[
        { head: "Consumer", cell: ({ who }) => who },
        { head: "Kind", cell: ({ kind }) => kind },
        ...(rows.some(({ clientId }) => clientId) ? [{ head: "Client id", cell: (row: Row) => row.clientId }] : []),
        { head: "Selector", kind: "wide", cell: ({ selector }) => selector && <code>{selector}</code> },
        { head: "Delivered", kind: "number", cell: ({ delivered }) => delivered !== undefined && count(delivered) },
        { head: "Last seen", cell: ({ seen }) => seen },
      ]}
    />
  );
}
