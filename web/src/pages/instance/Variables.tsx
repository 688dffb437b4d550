// An instance's variables, as they are or as they were.
import { get, type Schema } from "../../api/client";
import { activityLabel, clock, isLive, sum } from "../../format";
import { Empty, Notice, Status } from "../../ui/basics";
import { DialogButton } from "../../ui/dialogs";
import { Value } from "../../ui/Value";
import { EditVariable } from "./EditVariable";
import { carried, carriedWhole, type Event } from "./history";
import { joined, type Past } from "./replay";

type Instance = Schema["Instance"];

export function Variables({ instance }: { instance: Instance }) {
  const { id, status, variables, truncated } = instance;
  const edit = (name?: string) =>
    isLive(status) && (
      <DialogButton
        small
        look="quiet"
        needs="operate"
        aria-label={name && `Edit ${name}`}
        dialog={<EditVariable instance={instance} first={name} />}
      >
        {name ? "Edit" : "Set a variable"}
      </DialogButton>
    );
  if (!Object.keys(variables).length) return <Empty title="No variable is set">{edit()}</Empty>;
  return (
    <div className="variables">
      {Object.entries(variables).map(([name, value]) => (
        <div key={name} role="group" aria-label={`$${name}`}>
          <div className="row apart">
            <h3>{name}</h3>
            {edit(name)}
          </div>
          <Value
            value={value}
            truncated={Object.hasOwn(truncated, name) ? truncated[name] : undefined}
            whole={async () => (await get("/instances/{id}/variables/{variable}", { id, variable: name })).value}
          />
        </div>
      ))}
    </div>
  );
}

const GAPS = {
  unplaced:
    "An earlier release wrote this history without saying which round set a variable. The rounds' own variables are left out here, and the timeline has each value.",
  omitted: "Some earlier events were not kept, so variables that they set in this round may be missing.",
};

function roundLabel({ activityId, index }: Schema["Round"], { nodes }: Schema["Structure"]) {
  const holder = nodes.find(({ branches }) => branches.some(({ node }) => node === activityId));
  if (holder?.element !== "forEach") return `one run of the event handler at line ${nodes[activityId]?.line}`;
  return `${index == null ? "one round" : `round ${index + 1}`} of ${activityLabel(holder)}`;
}

export function PastVariables({
  id,
  past: { variables, structure, status, gap },
  at,
}: {
  id: string;
  past: Past;
  at?: Event;
}) {
  const owner = (scope: number) => {
    const node = structure.nodes[scope];
    return scope !== 0 && node && (node.element ? `in ${activityLabel(node)}` : `in the block at line ${node.line}`);
  };
  return (
    <div className="variables">
      <div className="row muted">
        As they were at {at && clock(at.at)}, when the instance was <Status is={status} />
      </div>
      {at?.rounds && (
        <div className="muted">
          As seen from {at.rounds.map((round) => roundLabel(round, structure)).join(", within ")}
        </div>
      )}
      {gap && <Notice tone="grey">{GAPS[gap]}</Notice>}
      {!variables.length && !gap && <Empty title="No variable was set" />}
      {variables.map(({ name, scope, events }) => {
        const values = events.map(carried);
        const cutAt = events.findIndex((event) => event.truncated);
        const size =
          cutAt < 0 ? undefined : sum(events.map((event) => event.truncated ?? JSON.stringify(carried(event)).length));
        const start = cutAt > 0 ? JSON.stringify(joined(values.slice(0, cutAt))).slice(0, -1) : values[0];
        return (
          <div key={`${scope} ${name}`} role="group" aria-label={`$${name}`}>
            <div className="row">
              <h3>{name}</h3>
              <span className="muted">{owner(scope)}</span>
              {events.at(-1) === at && <Status is="just set" tone="blue" />}
            </div>
            <Value
              key={events.at(-1)?.id}
              value={size ? start : joined(values)}
              truncated={size}
              whole={async () => joined(await Promise.all(events.map((event) => carriedWhole(id, event))))}
            />
          </div>
        );
      })}
    </div>
  );
}
