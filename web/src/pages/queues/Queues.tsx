// All queues and topics, with their counters.
import type { Schema } from "../../api/client";
import { useAll, useApi } from "../../api/queries";
import { useIsLimited } from "../../api/session";
import { count, usedFirst } from "../../format";
import { Link, to } from "../../router";
import { API, Card, Empty, Loaded, Page, Count } from "../../ui/basics";
import { DialogButton } from "../../ui/dialogs";
import { NameFilter, useNameFilter } from "../../ui/NameFilter";
import { Table } from "../../ui/Table";
import { isPattern } from "./patterns";
import { NewQueue } from "./Policy";
import { Subscribe } from "./Subscriptions";

export const isDeadLetters = (name: string) => name.startsWith("DLQ.");

/** Where each message that came in is now. */
export const COUNTERS: [keyof Schema["Counts"], string][] = [
  ["waiting", "Waiting"],
  ["leased", "Leased"],
  ["consumed", "Consumed"],
  ["deadLettered", "Dead-lettered"],
  ["removed", "Removed"],
];

/** Those that have been published to, and those that only a subscription names so far. */
function useTopics() {
  const [{ data, error }, subscriptions] = [useAll("/topics", {}), useAll("/subscriptions", {}).data ?? []];
  const unused = new Set(subscriptions.map(({ topic }) => topic).filter((topic) => !isPattern(topic)));
  data?.forEach(({ name }) => unused.delete(name));
  return { data: data?.concat([...unused].sort().map((name) => ({ name, published: 0, unrouted: 0 }))), error };
}

export function QueuesPage() {
  const fits = useNameFilter();
  const temporary = useApi("/temp-queues", {}, { enabled: !useIsLimited() }).data?.counts;
  return (
    <Page
      title="Queues and topics"
      actions={
        <>
          <NameFilter />
          <DialogButton icon="plus" needs="operate" dialog={<NewQueue />}>
            New queue
          </DialogButton>
          <DialogButton icon="plus" needs="send" dialog={<Subscribe />}>
            New topic
          </DialogButton>
        </>
      }
    >
      <Card
        title="Queues"
        actions={
          !!temporary?.in && (
            <span className="muted">
              Temporary destinations: {count(temporary.in)} in, {count(temporary.discarded)} discarded
            </span>
          )
        }
      >
        <Loaded from={useAll("/queues", {})}>
          {(all) => (
            <Table
              rows={usedFirst(all.filter(fits))}
              id={({ name }) => name}
              href={({ name }) => to.queue(name)}
              empty={
                all.length ? (
                  <Empty title="No queue has such a name" />
                ) : (
                  <Empty title="No queues yet" command={`curl ${API}/queues/hello/messages -d '{"n": 1}'`}>
                    A queue exists from its first use:
                  </Empty>
                )
              }
              columns={[
                {
                  head: "Queue",
                  kind: "wide",
                  cell: ({ name, subscription }) => (
                    <>
                      <Link href={to.queue(name)}>{name}</Link>{" "}
                      {subscription && <span className="muted">subscribed to {subscription.topic}</span>}
                    </>
                  ),
                },
                ...COUNTERS.map(([field, head]) => ({
                  head,
                  kind: "number" as const,
                  cell: ({ name, counts }: Schema["Queue"]) => (
                    <Count n={counts[field]} alarming={field === "waiting" && isDeadLetters(name)} />
                  ),
                })),
                { head: "In", kind: "number", cell: ({ counts }) => <Count n={counts.in} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Card title="Topics">
        <Loaded from={useTopics()}>
          {(all) => (
            <Table
              rows={all.filter(fits)}
              id={({ name }) => name}
              href={({ name }) => to.topic(name)}
              empty={
                all.length ? (
                  <Empty title="No topic has such a name" />
                ) : (
                  <Empty
                    title="Nothing has been published yet"
                    command={`curl ${API}/topics/hello/messages -d '{"n": 1}'`}
                  />
                )
              }
              columns={[
                { head: "Topic", kind: "wide", cell: ({ name }) => <Link href={to.topic(name)}>{name}</Link> },
                { head: "Published", kind: "number", cell: ({ published }) => <Count n={published} /> },
                { head: "Wanted by nobody", kind: "number", cell: ({ unrouted }) => <Count n={unrouted} /> },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
