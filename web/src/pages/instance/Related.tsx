// The instance that called this one, those that it called, and the messages that wait in its inbox.
import type { Schema } from "../../api/client";
import { useList } from "../../api/queries";
import { isLive } from "../../format";
import { to } from "../../router";
import { Address } from "../../ui/basics";
import { PagedTable } from "../../ui/Table";
import { Ago } from "../../ui/Time";
import { bodyOf, oneLine } from "../../ui/Value";
import { instanceColumns } from "../instances/columns";

export function Related({ instance: { id, parentId, status } }: { instance: Schema["Instance"] }) {
  const parent = useList("/instances", { id: parentId ?? "" }, { enabled: !!parentId });
  const children = useList("/instances", { parent: id, limit: 20 });
  const inbox = useList("/instances/{id}/inbox", { id, limit: 20, maxValueBytes: 200 }, { enabled: isLive(status) });
  const columns = [instanceColumns.id, instanceColumns.process, instanceColumns.status, instanceColumns.where];
  const table = { columns, id: (one: { id: string }) => one.id, href: (one: { id: string }) => to.instance(one.id) };
  return (
    <div className="related">
      <h3>Parent</h3>
      {parentId ? <PagedTable list={parent} {...table} /> : <p>No other instance started it.</p>}
      <h3>Children</h3>
      <PagedTable list={children} {...table} empty={<p>It has started no instances.</p>} />
      {isLive(status) && (inbox.error || !!inbox.data?.length) && (
        <>
          <h3>In its inbox, not yet taken</h3>
          <PagedTable
            list={inbox}
            id={(message) => message.id}
            columns={[
              { head: "Sent to", cell: (message) => <Address is={message.address} /> },
              {
                head: "Body",
                kind: "wide",
                cell: (message) => <code>{oneLine(bodyOf(message), message.truncated)}</code>,
              },
              { head: "Since", cell: (message) => <Ago at={message.since} /> },
            ]}
          />
        </>
      )}
    </div>
  );
}
