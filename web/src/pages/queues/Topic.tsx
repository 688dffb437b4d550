// One topic: its traffic, and who gets its messages.
import { useAll, useApi } from "../../api/queries";
import { count, shellWord } from "../../format";
import { Link, to } from "../../router";
import { API, Card, Empty, Loaded, Page, useWindow, WindowChoice } from "../../ui/basics";
import { RateChart } from "../../ui/Chart";
import { Opens } from "../../ui/dialogs";
import { SendDialog, targets } from "../../ui/SendDialog";
import { Table } from "../../ui/Table";
import { Consumers } from "./Consumers";

/** In a dotted name, `*` matches one level, and a final `>` any number. */
function matches(pattern: string, name: string) {
  const [wanted, found] = [pattern.split("."), name.split(".")];
  const isOpen = wanted.at(-1) === ">";
  const fixed = isOpen ? wanted.slice(0, -1) : wanted;
  return (
    (isOpen ? found.length >= fixed.length : found.length === fixed.length) &&
    fixed.every((level, at) => level === "*" || level === found[at])
  );
}

export function TopicPage({ name }: { name: string }) {
  const isPattern = name.split(".").some((level) => level === "*" || level === ">");
  const topics = useAll("/topics", {});
  const own = topics.data?.find((topic) => topic.name === name);
  if (!isPattern)
    return (
      <Topic name={name} about={own && `${count(own.published)} published, ${count(own.unrouted)} wanted by nobody`} />
    );
  return (
    <Page title={name} parent={["Topics", "/queues"]} about="A pattern, which stands for these topics.">
      <Card>
        <Loaded from={topics}>
          {(all) => (
            <Table
              rows={all.filter((topic) => matches(name, topic.name))}
              id={(topic) => topic.name}
              empty={<Empty title="Nothing has been published to such a topic" />}
              columns={[
                { head: "Topic", kind: "wide", cell: (topic) => <Link href={to.topic(topic.name)}>{topic.name}</Link> },
                { head: "Published", kind: "number", cell: (topic) => count(topic.published) },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

function Topic({ name, about }: { name: string; about?: string }) {
  const series = useApi("/statistics/topics/{name}", { name, window: useWindow() }, { keep: true });
  const subscribe = `curl -X PUT ${API}/subscriptions/audit -d ${shellWord(JSON.stringify({ topic: name }))}`;
  return (
    <Page
      title={name}
      parent={["Topics", "/queues"]}
      about={about}
      actions={
        <>
          <WindowChoice />
          <Opens look="primary" icon="send" needs="send" dialog={<SendDialog to={[targets.topic(name)]} />}>
            Publish a message
          </Opens>
        </>
      }
    >
      <Card title="Messages a minute">
        <Loaded from={series}>
          {(data) => (
            <RateChart
              label="Messages a minute"
              series={data}
              lines={[
                { name: "Published", tone: "blue", of: (point) => point.published, filled: true },
                { name: "Wanted by nobody", tone: "amber", of: (point) => point.unrouted },
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Card title="Durable subscriptions">
        <Loaded from={useAll("/subscriptions", {})}>
          {(all) => (
            <Table
              rows={all.filter(({ topic }) => matches(topic, name))}
              id={(one) => one.name}
              href={(one) => to.queue(one.name)}
              empty={<Empty title="No subscription gets its messages" command={subscribe} />}
              columns={[
                { head: "Queue", cell: (one) => <Link href={to.queue(one.name)}>{one.name}</Link> },
                { head: "Topic", cell: (one) => one.topic },
                { head: "Selector", kind: "wide", cell: (one) => <code>{one.selector}</code> },
              ]}
            />
          )}
        </Loaded>
      </Card>
      <Card title="Consumers">
        <Loaded from={useApi("/topics/{name}/consumers", { name })}>{(found) => <Consumers of={found} />}</Loaded>
      </Card>
    </Page>
  );
}
