// One queue: where every message that came in is now, its traffic, its messages, and who takes them.
import { Fragment } from "react";
import { useApi } from "../../api/queries";
import { shellWord } from "../../format";
import { to } from "../../router";
import { Address, API, Card, Figure, Loaded, Page, Tabs, useChoice, useWindow, WindowChoice } from "../../ui/basics";
import { Chart, RateChart, WHOLE } from "../../ui/Chart";
import { DialogButton } from "../../ui/dialogs";
import { SendDialog, targets } from "../../ui/SendDialog";
import { Consumers, consumersIn } from "./Consumers";
import { Messages } from "./Messages";
import { EditPolicy, PolicyFacts } from "./Policy";
import { isDeadLetters, COUNTERS } from "./Queues";
import { SubscriptionActions } from "./Subscriptions";

export function QueuePage({ name }: { name: string }) {
  const queue = useApi("/queues/{name}", { name });
  const consumers = useApi("/queues/{name}/consumers", { name }, { refetchInterval: 5000 });
  const consumerCount = consumers.data ? ` (${consumersIn(consumers.data).length})` : "";
  const tabs = { messages: "Messages", journal: "Journal", consumers: `Consumers${consumerCount}`, policy: "Policy" };
  const tab = useChoice("tab", tabs);
  const subscription = queue.data?.subscription;
  return (
    <Page
      title={name}
      parent={["Queues", "/queues"]}
      about={
        subscription && (
          <span>
            Subscribed to <Address is={`/topic/${subscription.topic}`} />
            {subscription.selector && (
              <>
                {" "}
                where <code>{subscription.selector}</code>
              </>
            )}{" "}
            <SubscriptionActions of={subscription} />
          </span>
        )
      }
      actions={
        <>
          <WindowChoice />
          <DialogButton look="primary" icon="send" needs="send" dialog={<SendDialog to={[targets.queue(name)]} />}>
            Send a message
          </DialogButton>
        </>
      }
    >
      <Loaded from={queue}>
        {(data) => (
          <>
            <div className="figures" role="group" aria-label="Counters">
              <Figure label="In" value={data.counts.in} />
              {COUNTERS.map(([field, label], at) => (
                <Fragment key={field}>
                  <span className="operator">{at ? "+" : "="}</span>
                  <Figure
                    label={label}
                    value={data.counts[field]}
                    tone={field === "deadLettered" || (field === "waiting" && isDeadLetters(name)) ? "red" : undefined}
                    href={field === "deadLettered" && data.counts[field] ? to.queue(`DLQ.${name}`) : undefined}
                  />
                </Fragment>
              ))}
            </div>
            <Traffic name={name} />
            <Card>
              <Tabs name="tab" label="Details" options={tabs} />
              {(tab === "messages" || tab === "journal") && <Messages key={tab} queue={data} place={tab} />}
              {tab === "consumers" && (
                <Loaded from={consumers}>
                  {(found) => (
                    <Consumers
                      of={found}
                      command={`curl -X POST ${shellWord(`${API}/queues/${encodeURIComponent(name)}/receive?ack=auto`)}`}
                    />
                  )}
                </Loaded>
              )}
              {tab === "policy" && (
                <div className="card-body">
                  <PolicyFacts queue={data} />
                  <div className="row">
                    <DialogButton needs="operate" dialog={<EditPolicy queue={data} />}>
                      Change the policy
                    </DialogButton>
                  </div>
                </div>
              )}
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Traffic({ name }: { name: string }) {
  const series = useApi("/statistics/queues/{name}", { name, window: useWindow() }, { keep: true });
  return (
    <div className="halves">
      <Card title="Depth">
        <Loaded from={series}>
          {({ points }) => (
            <Chart
              label="Depth"
              points={points}
              steps={WHOLE}
              lines={[{ name: "Waiting or leased", tone: "blue", of: (point) => point.depth, filled: true }]}
            />
          )}
        </Loaded>
      </Card>
      <Card title="Messages a minute">
        <Loaded from={series}>
          {(data) => (
            <RateChart
              label="Messages a minute"
              series={data}
              lines={[
                { name: "In", tone: "blue", of: (point) => point.in, filled: true },
                { name: "Consumed", tone: "green", of: (point) => point.consumed },
                { name: "Dead-lettered", tone: "red", of: (point) => point.deadLettered },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </div>
  );
}
