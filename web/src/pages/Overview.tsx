// The state of the whole server, with what needs attention first.
import { useApi } from "../api/queries";
import { useIsLimited } from "../api/session";
import { count, most, sum } from "../format";
import { Link, to } from "../router";
import { API, Card, DEMO, Empty, ErrorNotice, Figure, Loaded, Notice, Page, Status, WindowChoice } from "../ui/basics";
import { Table } from "../ui/Table";
import { Elapsed } from "../ui/Time";
import { Bridges } from "./Bridges";
import { Incidents } from "./Incidents";
import { Throughput } from "./Throughput";

export function OverviewPage() {
  const overview = useApi("/overview", {});
  const { data } = overview;
  const isLimited = useIsLimited();
  const instances = (status: string) => ({ value: data?.counts[status] ?? "–", href: to.instances({ status }) });
  const depth = (queue: { waiting: number; leased: number }) => queue.waiting + queue.leased;
  return (
    <Page title="Overview" actions={!isLimited && <WindowChoice />}>
      <ErrorNotice error={overview.error} />
      <FailingTasks />
      {data && !sum(Object.values(data.counts)) && (
        <Card>
          <Empty title="Nothing has run yet" command={DEMO}>
            <Link href="/deploy">Deploy a process</Link>, or send the examples some traffic to look at:
          </Empty>
        </Card>
      )}
      <div className="figures">
        <Figure label="Running" {...instances("running")} />
        <Figure label="Incidents" tone={data && "red"} {...instances("incident")} />
        <Figure label="Suspended" tone={data && "amber"} {...instances("suspended")} />
        <Figure
          label="Held messages"
          tone={data && "amber"}
          href={to.unmatched({})}
          value={data && data.held >= 1000 ? "1,000+" : (data?.held ?? "–")}
        />
        <Figure
          label="Dead letters"
          tone={data && "red"}
          href={to.unmatched({ state: "dead" })}
          value={data?.deadLetters ?? "–"}
        />
        <Figure label="Faulted" {...instances("faulted")} />
        <Figure label="Completed" {...instances("completed")} />
      </div>
      {!isLimited && <Throughput />}
      <Incidents />
      <Bridges />
      <div className="halves">
        <Card title="Deepest queues">
          {data && (
            <Table
              rows={data.deepestQueues}
              id={(queue) => queue.name}
              href={(queue) => to.queue(queue.name)}
              empty={<Empty title="Every queue is empty" command={`curl ${API}/queues/hello/messages -d '{"n": 1}'`} />}
              columns={[
                { head: "Queue", cell: ({ name }) => <Link href={to.queue(name)}>{name}</Link> },
                {
                  head: "Depth",
                  kind: "wide",
                  cell: (queue) => (
                    <div className="bar">
                      <span
                        className={queue.name.startsWith("DLQ.") ? "red" : "blue"}
                        style={{ width: `${(100 * depth(queue)) / most(data.deepestQueues.map(depth), 1)}%` }}
                      />
                    </div>
                  ),
                },
                { head: "Waiting", kind: "number", cell: (queue) => count(queue.waiting) },
                { head: "Leased", kind: "number", cell: (queue) => count(queue.leased) },
              ]}
            />
          )}
        </Card>
        <Nodes />
      </div>
    </Page>
  );
}

const useNodes = () => useApi("/nodes", {}, { refetchInterval: 5000 });

function FailingTasks() {
  return useNodes().data?.items.flatMap((node) =>
    node.failures.map(({ task, subject, since, cause }) => (
      <Notice key={`${node.id} ${task} ${subject}`} tone="red">
        The task <strong>{subject ? `${task} ${subject}` : task}</strong> on {node.address ?? node.id} has been failing
        for <Elapsed since={since} />: {cause}
      </Notice>
    )),
  );
}

function Nodes() {
  return (
    <Card title="Nodes">
      <Loaded from={useNodes()}>
        {({ items }) => (
          <Table
            rows={items}
            id={(node) => node.id}
            columns={[
              {
                head: "Address",
                kind: "wide",
                cell: (node) => (
                  <>
                    {node.address ?? "–"} {node.current && <span className="muted">(this one)</span>}
                  </>
                ),
              },
              {
                head: "State",
                cell: (node) =>
                  node.failures.length ? (
                    <Status is="failing" tone="red" />
                  ) : (
                    <Status is={node.address ? "ready" : "starting"} />
                  ),
              },
              { head: "Version", cell: (node) => node.version },
              { head: "Up for", kind: "number", cell: (node) => <Elapsed since={node.startedAt} /> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
