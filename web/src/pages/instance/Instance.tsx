// One instance: why it stands where it does, the path that it took, and how it was at any event of its history.
import { useDeferredValue, useMemo, useState } from "react";
import type { Schema } from "../../api/client";
import { useApi } from "../../api/queries";
import type { Traversal } from "../../diagram/block";
import { Diagram, type Mark } from "../../diagram/Diagram";
import { activityLabel, compact, count, shortId, sum } from "../../format";
import { Link, to, useParams } from "../../router";
import { Button, Card, Copy, InstanceLink, Keys, Loaded, Notice, Page, Status, Tabs, useChoice } from "../../ui/basics";
import { Moment } from "../../ui/Time";
import { PREVIEW_BYTES } from "../../ui/Value";
import { Lifetime } from "../instances/columns";
import { ActivityFacts } from "../process/ActivityFacts";
import { Commands, Export } from "./commands";
import { Related } from "./Related";
import { useHistory, useStructures, type Event } from "./history";
import { usePosition } from "./position";
import { replay, type Past } from "./replay";
import { StatusPanel } from "./StatusPanel";
import { EventDetails, isMessage, Timeline } from "./Timeline";
import { PastVariables, Variables } from "./Variables";

type Instance = Schema["Instance"];

export function InstancePage({ id }: { id: string }) {
  const instance = useApi("/instances/{id}", { id, maxValueBytes: PREVIEW_BYTES });
  const history = useHistory(id);
  const { data } = instance;
  const key = data?.correlations[0]?.key.join(", ");
  return (
    <Page
      title={data ? `${data.process} ${key ?? shortId(id)}` : "Instance"}
      parent={["Instances", "/instances"]}
      badge={
        data && (
          <>
            <Status is={data.status} />
            {data.compensating && <Status is="compensating" tone="amber" />}
          </>
        )
      }
      about={
        data && (
          <>
            <Link href={to.process(data.process, { version: data.version })}>
              {data.process} v{data.version}
            </Link>
            <span className="row tight">
              <code>{data.id}</code>
              <Copy text={data.id} what="the id" />
            </span>
            {data.correlations.length > 1 && (
              <span>
                <Keys of={data.correlations.slice(0, 10)} />
              </span>
            )}
            <span>
              Started <Moment at={data.startedAt} /> · <Lifetime of={data} />
            </span>
            {data.parentId && (
              <span>
                Called by <InstanceLink id={data.parentId} />
              </span>
            )}
          </>
        )
      }
      actions={
        data && (
          <>
            <Export id={data.id} />
            <Commands instance={data} />
          </>
        )
      }
    >
      <Loaded from={instance}>
        {(now) => (
          <>
            <StatusPanel instance={now} events={history.data?.events} />
            {(history.data?.events[0]?.step ?? 1) > 1 && (
              <Notice tone="grey">
                Its earliest history has been trimmed, so the path and past variables show only what came after.
              </Notice>
            )}
            {history.data?.isWhole === false && (
              <Notice tone="amber">
                Only the first {count(history.data.events.length)} events have been read.{" "}
                <Button small onClick={history.readOn}>
                  Read more
                </Button>
              </Notice>
            )}
            <Loaded from={history}>{({ events }) => <HistoryView instance={now} events={events} />}</Loaded>
          </>
        )}
      </Loaded>
    </Page>
  );
}

/** `now` is the instance itself, unless the past is shown. */
function marks({ traces, incidentAt }: Past, now?: Instance) {
  const mark = (id: number): Mark => {
    const trace = traces.get(id);
    const badges =
      trace && trace.runs > 1
        ? [{ text: `×${compact(trace.runs)}`, tone: "grey" as const, says: `${count(trace.runs)} runs` }]
        : [];
    const isIncident = now ? now.status === "incident" && now.fault?.activityId === id : incidentAt === id;
    const isActive = !!trace?.open || now?.activityIds.includes(id);
    return { badges, state: isIncident ? "incident" : isActive ? "active" : (trace?.outcome ?? "unvisited") };
  };
  const runs = (ids: number[] = []) => sum(ids.map((id) => traces.get(id)?.runs ?? 0));
  const begun = (id: number) => !!traces.get(id)?.runs || !!traces.get(id)?.passed;
  const passed = (traversal: Traversal) =>
    !!(traversal.begun?.some(begun) || traversal.ended?.some((id) => traces.get(id)?.passed)) &&
    (!traversal.unless || runs(traversal.ended) > runs(traversal.unless));
  return { mark, passed };
}

function HistoryView({ instance, events }: { instance: Instance; events: Event[] }) {
  const [params] = useParams();
  const [position, setPosition] = usePosition(events);
  const [selected, setSelected] = useState<number>();
  const versions = useMemo(() => [...new Set(events.map((event) => event.version))], [events]);
  const structures = useStructures(instance.process, [...versions, instance.version]);
  const shown = useDeferredValue(position);
  const past = useMemo(
    () => structures?.[0] && replay(events, shown ?? events.length, structures, structures[0]),
    [events, shown, structures],
  );
  const messages = useMemo(() => events.filter(isMessage).length, [events]);
  const tabs = {
    variables: "Variables",
    timeline: "Timeline",
    messages: `Messages (${count(messages)})`,
    related: "Related",
  };
  const tab = useChoice("tab", tabs);
  if (!past)
    return (
      <div className="loading" role="status">
        Loading…
      </div>
    );

  const at = position ?? events.length;
  const event = position === null ? undefined : events[position - 1];
  const node = selected === undefined ? undefined : past.structure.nodes[selected];
  const now = shown === null && past.structure.version === instance.version ? instance : undefined;
  return (
    <div className="split">
      <Card className="diagram-card">
        <div className="card-head scrubber">
          <Button
            small
            icon="left"
            aria-label="Previous event"
            disabled={at <= 1}
            onClick={() => setPosition(at - 1)}
          />
          <Button
            small
            icon="right"
            aria-label="Next event"
            disabled={at >= events.length}
            onClick={() => setPosition(at + 1)}
          />
          <input
            type="range"
            aria-label="History"
            min={1}
            max={events.length}
            value={at}
            aria-valuetext={`Event ${at} of ${events.length}`}
            onChange={({ target }) => setPosition(target.valueAsNumber)}
          />
          <span className="muted">
            {count(at)} of {count(events.length)}
          </span>
          <Button
            small
            look={position === null ? "quiet" : "primary"}
            disabled={position === null}
            onClick={() => setPosition(null)}
          >
            Now
          </Button>
        </div>
        <Diagram
          structure={past.structure}
          {...marks(past, now)}
          selected={selected}
          onSelect={setSelected}
          focus={event?.activityId ?? now?.activityIds[0]}
        />
      </Card>
      <div className="stack">
        {params.event && !events.some(({ id }) => id === params.event) && (
          <Notice tone="amber">
            The event that this address names has been trimmed or has not been read yet, so the present is shown.
          </Notice>
        )}
        {node && (
          <Card
            title={activityLabel(node)}
            padded
            actions={
              <Button
                small
                look="quiet"
                icon="close"
                aria-label="Clear the selection"
                onClick={() => setSelected(undefined)}
              />
            }
          >
            <ActivityFacts
              structure={past.structure}
              node={node}
              more={[["Runs", count(past.traces.get(node.id)?.runs ?? 0)]]}
            />
          </Card>
        )}
        <Card>
          <Tabs name="tab" label="Details" options={tabs} />
          {tab === "variables" &&
            (shown === null ? (
              <Variables instance={instance} />
            ) : (
              <PastVariables id={instance.id} past={past} at={events[shown - 1]} />
            ))}
          {(tab === "timeline" || tab === "messages") && (
            <Timeline
              key={params.tab}
              events={events}
              only={tab === "messages" ? isMessage : undefined}
              position={position}
              onChoose={setPosition}
            />
          )}
          {tab === "related" && <Related instance={instance} />}
        </Card>
        {event && <EventDetails id={instance.id} event={event} />}
      </div>
    </div>
  );
}
