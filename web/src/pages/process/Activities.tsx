// A version's diagram, with the instances at each activity now, or with the time that they have spent there.
import type { Schema } from "../../api/client";
import { useApi, useList, useStructure } from "../../api/queries";
import { Diagram, type Badge, type Mark } from "../../diagram/Diagram";
import { activityLabel, compact, count, duration, most, shortId, STATUSES } from "../../format";
import { Link, to, useParams } from "../../router";
import { Button, Card, Empty, Loaded, Status, Tabs, useChoice, useWindow, type Tone } from "../../ui/basics";
import { PagedTable } from "../../ui/Table";
import { Ago } from "../../ui/Time";
import { instanceColumns, WITH_KEYS } from "../instances/columns";
import { ActivityFacts } from "./ActivityFacts";

const VIEWS = { now: "Instances", time: "Time spent" };

function currentMark({ waiting, suspended, incidents }: Schema["ActivityFigures"]): Mark {
  const badge = (n: number, tone: Tone, what: string): Badge[] =>
    n ? [{ text: compact(n), tone, says: `${count(n)} ${what}` }] : [];
  const badges = [
    ...badge(waiting, "blue", "waiting"),
    ...badge(suspended, "amber", "suspended"),
    ...badge(incidents, "red", "with an incident"),
  ];
  return { badges, state: incidents ? "incident" : waiting ? "active" : undefined };
}

export function Activities({
  name,
  version,
  counts,
}: {
  name: string;
  version: number;
  counts: Schema["Process"]["counts"];
}) {
  const [params, change] = useParams();
  const view = useChoice("view", VIEWS);
  const items =
    useApi("/processes/{name}/activities", { name, version, window: useWindow() }, { keep: true }).data?.items ?? [];
  const figures = new Map(items.map((one) => [one.activityId, one]));
  const longest = most(
    items.map((one) => one.totalMs),
    1,
  );
  const mark = (id: number): Mark => {
    const own = figures.get(id);
    if (!own || view === "now") return own ? currentMark(own) : {};
    const text = duration(own.meanMs);
    return own.stays
      ? { heat: own.totalMs / longest, badges: [{ text, tone: "grey", says: `${text} on average` }] }
      : {};
  };
  return (
    <Loaded from={useStructure(name, version)}>
      {(structure) => {
        const node = params.activity ? structure.nodes[Number(params.activity)] : undefined;
        const own = node && figures.get(node.id);
        return (
          <div className="split">
            <Card className="diagram-card">
              <div className="card-head">
                <Tabs compact name="view" label="What the diagram shows" options={VIEWS} />
                {view === "now" ? (
                  <div className="legend">
                    <span className="blue">Waiting</span>
                    <span className="amber">Suspended</span>
                    <span className="red">Incident</span>
                  </div>
                ) : (
                  <div className="legend">
                    Mean stay; shaded by total time <i className="heat-scale" />
                  </div>
                )}
              </div>
              <Diagram
                structure={structure}
                mark={mark}
                selected={node?.id}
                onSelect={(activity) => change({ activity }, true)}
              />
            </Card>
            <div className="stack">
              {node ? (
                <Card
                  title={activityLabel(node)}
                  padded
                  actions={
                    <Button
                      small
                      look="quiet"
                      icon="close"
                      aria-label="Clear the selection"
                      onClick={() => change({ activity: null }, true)}
                    />
                  }
                >
                  <ActivityFacts
                    structure={structure}
                    node={node}
                    more={[
                      ["Runs", count(own?.runs ?? 0)],
                      ["Stay", !!own?.stays && `${duration(own.meanMs)} on average, ${duration(own.maxMs)} at most`],
                    ]}
                  />
                </Card>
              ) : (
                <div className="status-counts">
                  {STATUSES.map((status) => (
                    <Link key={status} href={to.instances({ process: name, version, status })}>
                      <strong>{count(counts[status] ?? 0)}</strong>
                      <Status is={status} />
                    </Link>
                  ))}
                </div>
              )}
              <Instances filter={{ process: name, version, activity: node?.id.toString() }} />
            </div>
          </div>
        );
      }}
    </Loaded>
  );
}

function Instances({ filter }: { filter: { process: string; version: number; activity?: string } }) {
  const name = ({ id, correlations }: Schema["ListedInstance"]) => (
    <Link className="mono" href={to.instance(id)}>
      {correlations?.[0]?.key.join(", ").trim() || shortId(id)}
    </Link>
  );
  return (
    <Card
      title={filter.activity ? "Instances here" : "Latest instances"}
      actions={<Link href={to.instances(filter)}>Search or act on them</Link>}
    >
      <PagedTable
        list={useList("/instances", { ...filter, ...WITH_KEYS, limit: 10 })}
        id={(one) => one.id}
        href={(one) => to.instance(one.id)}
        empty={
          filter.activity ? (
            <Empty title="No instance stands here now" />
          ) : (
            <Empty title="No instances yet">Send a message to start one.</Empty>
          )
        }
        columns={[
          { head: "Key or id", kind: "wide", cell: name },
          instanceColumns.status,
          { head: "Started", kind: "number", cell: (one) => <Ago at={one.startedAt} /> },
        ]}
      />
    </Card>
  );
}
