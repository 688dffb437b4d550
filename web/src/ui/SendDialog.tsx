// Sends a message to an operation, a queue or a topic, and shows what became of it.
import { useState } from "react";
import { exchange, read, url, type Schema } from "../api/client";
import { parse, typed } from "../api/json";
import { useApi } from "../api/queries";
import { Link, to } from "../router";
import { InstanceLink, Notice } from "./basics";
import { FormDialog, Input, Select, TextArea, type Fields } from "./dialogs";
import { Value } from "./Value";

export interface Target {
  label: string;
  address: string;
  source: Schema["Source"];
}

export const targets = {
  operation: (name: string, operation: string): Target => ({
    label: `operation ${operation}`,
    source: { operation },
    address: url("/processes/{name}/operations/{operation}", { name, operation, wait: "10s" }),
  }),
  queue: (name: string): Target => ({
    label: `queue ${name}`,
    source: { queue: name },
    address: url("/queues/{name}/messages", { name }),
  }),
  topic: (name: string): Target => ({
    label: `topic ${name}`,
    source: { topic: name },
    address: url("/topics/{name}/messages", { name }),
  }),
};

const FIELDS = {
  correlationId: "Correlation id",
  replyTo: "Reply to",
  type: "Type",
  group: "Group",
  priority: "Priority",
  ttl: "Time to live",
  delay: "Delay",
};
const TYPES: [string, string][] = [
  ["application/json", "JSON"],
  ["application/xml", "XML"],
  ["text/plain", "Text"],
];

interface Outcome {
  status: number;
  instanceId: string | null;
  fault: string | null;
  body: unknown;
  isReceipt: boolean;
}

async function send(field: Fields): Promise<Outcome> {
  if (field("contentType") === "application/json") typed("The body", field("body"));
  const address = new URL(field("target"), location.origin);
  for (const name of Object.keys(FIELDS)) if (field(name)) address.searchParams.set(name, field(name));
  for (const line of field("properties")
    .split("\n")
    .filter((one) => one.trim())) {
    const [, name, value = ""] = /^\s*([^=]+?)\s*=(.*)$/.exec(line) ?? [];
    if (!name) throw new Error(`Expected a property as name=value, found “${line}”.`);
    address.searchParams.set(`property.${name}`, value.trim());
  }
  const reply = await exchange(address.href, {
    method: "POST",
    body: field("body"),
    headers: { "content-type": field("contentType") },
  });
  const [{ ok, status, headers }, { text }] = [reply.response, reply];
  const instanceId = headers.get("baton-instance-id");
  if (!ok && !instanceId) read(reply);
  const body =
    text && headers.get("content-type")?.includes("json")
      ? (parse(`{"body":${text}}`) as { body: unknown }).body
      : text;
  const isReceipt = status === 202 && typeof body === "object" && body !== null && "messageId" in body;
  return { status, instanceId, fault: headers.get("baton-fault"), body, isReceipt };
}

function Result({ status, instanceId, fault, body, isReceipt }: Outcome) {
  const instance = instanceId && <InstanceLink id={instanceId} />;
  if (!isReceipt) {
    return (
      <>
        <Notice tone={status < 400 ? "green" : "red"}>
          Instance {instance} answered {status}
          {fault && ` with the fault ${fault}`}.
        </Notice>
        <Value value={body} />
      </>
    );
  }
  const { outcome } = body as Partial<Schema["Accepted"]>;
  if ((body as Schema["Sent"]).unrouted)
    return <Notice tone="amber">No subscription or process wants it, so it is not stored.</Notice>;
  if (outcome === "held")
    return (
      <Notice tone="amber">
        No instance matches it yet, so it is <Link href={to.unmatched({})}>held</Link>.
      </Notice>
    );
  return (
    <Notice tone="green">
      {instance ? (
        <>
          {outcome === "started" ? "It started" : "It was delivered to"} instance {instance}.
        </>
      ) : (
        "The message is stored."
      )}
    </Notice>
  );
}

/** The process that is to take the message, and the keys that one of its instances waits with. */
export interface Receiver {
  name: string;
  version: number;
  keys?: Schema["Correlation"][];
}

export function SendDialog({ to: choices, hint, receiver }: { to: Target[]; hint?: string; receiver?: Receiver }) {
  const [target, setTarget] = useState(choices[0]);
  const sample = useApi(
    "/processes/{name}/versions/{version}/sample",
    {
      name: receiver?.name ?? "",
      version: String(receiver?.version),
      keys: JSON.stringify(receiver?.keys),
      ...target?.source,
    },
    { enabled: !!receiver },
  ).data;
  // What has been typed stays, whichever sample comes later.
  const [edits, setEdits] = useState<Record<string, string>>({});
  const prefilled = (name: string, value = "") => ({
    name,
    value: edits[name] ?? value,
    onChange: ({ target: { value } }: { target: { value: string } }) => setEdits((all) => ({ ...all, [name]: value })),
  });
  const run = async (field: Fields) => <Result {...await send(field)} />;
  return (
    <FormDialog title="Send a message" submit="Send" run={run}>
      <div className="fields reason">
        <Select
          label="To"
          name="target"
          onChange={(event) => setTarget(choices.find(({ address }) => address === event.target.value))}
          options={choices.map(({ address, label }) => [address, label])}
        />
        <Select
          label="Format"
          {...prefilled("contentType", sample?.contentType ?? "application/json")}
          options={TYPES}
        />
      </div>
      <TextArea label="Body" {...prefilled("body", sample?.text ?? "{}")} rows={7} hint={hint} />
      {sample?.hasKeys === false && <Notice tone="amber">The key could not be filled in, so put it in by hand.</Notice>}
      <details open={!!sample?.correlationId || undefined}>
        <summary>Fields and properties</summary>
        <div className="fields">
          {Object.entries(FIELDS).map(([name, label]) => (
            <Input
              key={name}
              label={label}
              {...prefilled(name, name === "correlationId" ? (sample?.correlationId ?? "") : "")}
            />
          ))}
        </div>
        <TextArea label="Properties" name="properties" rows={2} hint="One on each line, as name=value" />
      </details>
    </FormDialog>
  );
}
