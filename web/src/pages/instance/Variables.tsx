// An instance's variables, as they are or as they were, and editing one.
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { get, patch, type Schema } from "../../api/client";
import { pretty, typed } from "../../api/json";
import { activityLabel, bytes, clock, isLive, sum } from "../../format";
import { Empty, Failure, Notice, Status } from "../../ui/basics";
import { FormDialog, Input, Opens, Select, TextArea, type Fields } from "../../ui/dialogs";
import { Value } from "../../ui/Value";
import { carried, carriedWhole, type Event } from "./history";
import { joined, type Past } from "./replay";

type Instance = Schema["Instance"];

/** A browser takes seconds to lay out more in a text field. */
const EDITABLE = 200_000;

export function EditVariable({ instance: { id, variables }, first }: { instance: Instance; first?: string }) {
  const names = Object.keys(variables);
  const [name, setName] = useState(first ?? names[0] ?? "");
  // Read once: a live update must not replace what is being typed.
  const current = useQuery({
    queryKey: ["editing", id, name],
    queryFn: () => get("/instances/{id}/variables/{variable}", { id, variable: name }),
    enabled: !!name,
    gcTime: 0,
    staleTime: Infinity,
  });
  const document =
    current.data && !current.data.contentType.includes("json") && typeof current.data.value === "string"
      ? current.data.value
      : undefined;
  const text = name ? current.data && (document ?? pretty(current.data.value)) : "";
  const isHuge = !!text && text.length > EDITABLE;
  // The API shows bytes as an object, and saving that would turn them into JSON.
  const isBinary = !!current.data && !current.data.contentType.includes("json") && document === undefined;
  const run = async (field: Fields) => {
    const variable = name || field("name").trim();
    await patch(
      "/instances/{id}/variables",
      { id, reason: field("reason") },
      { [variable]: document === undefined ? typed("The value", field("value")) : field("value") },
    );
    return `${variable} is set`;
  };
  return (
    <FormDialog title="Edit a variable" submit="Save" run={run} disabled={text === undefined} recorded wide>
      <Select
        label="Variable"
        value={name}
        options={[...names, ["", "One that is not set yet"]]}
        onChange={(event) => setName(event.target.value)}
      />
      {!name && <Input label="Name" name="name" required />}
      <Failure error={current.error} />
      {isHuge && (
        <Notice tone="amber">At {bytes(text.length)}, it is too large to edit here. What you enter replaces it.</Notice>
      )}
      {isBinary && <Notice tone="amber">It holds bytes, which cannot be edited. What you enter replaces them.</Notice>}
      {text !== undefined && (
        <TextArea
          key={name}
          label="Value"
          name="value"
          rows={12}
          required
          defaultValue={isHuge || isBinary ? "" : text}
          hint={document === undefined ? "As JSON" : "It keeps its content type, if it fits that."}
        />
      )}
    </FormDialog>
  );
}

export function Variables({ instance }: { instance: Instance }) {
  const { id, status, variables, truncated } = instance;
  const edit = (name?: string) =>
    isLive(status) && (
      <Opens
        small
        look="quiet"
        needs="operate"
        aria-label={name && `Edit ${name}`}
        dialog={<EditVariable instance={instance} first={name} />}
      >
        {name ? "Edit" : "Set a variable"}
      </Opens>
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
            truncated={truncated[name]}
            whole={async () => (await get("/instances/{id}/variables/{variable}", { id, variable: name })).value}
          />
        </div>
      ))}
    </div>
  );
}

export function PastVariables({
  id,
  past: { variables, structure, status },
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
      {!variables.length && <Empty title="No variable was set" />}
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
