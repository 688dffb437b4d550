// One topic: its traffic, and who gets its messages.
import { useAll, useApi } from "../../api/queries";
import { count } from "../../format";
import { Link, to } from "../../router";
import { Card, Empty, Loaded, Page, useWindow, WindowChoice } from "../../ui/basics";
import { RateChart } from "../../ui/Chart";
import { DialogButton } from "../../ui/dialogs";
import { SendDialog, targets } from "../../ui/SendDialog";
import { Table } from "../../ui/Table";
import { Consumers } from "./Consumers";
import { isPattern, matches } from "./patterns";
import { Subscriptions } from "./Subscriptions";

export function TopicPage({ name }: { name: string }) {
  const topics = useAll("/topics", {});
  const own = topics.data?.find((topic) => topic.name === name);
  if (!isPattern(name))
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
      <Subscriptions topic={name} />
    </Page>
  );
}

function Topic({ name, about }: { name: string; about?: string }) {
  const series = useApi("/statistics/topics/{name}", { name, window: useWindow() }, { keep: true });
  return (
    <Page
      title={name}
      parent={["Topics", "/queues"]}
      about={about}
      actions={
        <>
          <WindowChoice />
          <DialogButton look="primary" icon="send" needs="send" dialog={<SendDialog to={[targets.topic(name)]} />}>
            Publish a message
          </DialogButton>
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
      <Subscriptions topic={name} />
      <Card title="Consumers">
        <Loaded from={useApi("/topics/{name}/consumers", { name })}>{(found) => <Consumers of={found} />}</Loaded>
      </Card>
    </Page>
  );
}
