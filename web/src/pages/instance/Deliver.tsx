// Gives a held message or a dead letter to an instance, whatever its key.
import { useState } from "react";
import { get, post, type Schema } from "../../api/client";
import { useApi } from "../../api/queries";
import { isId, shortId, source } from "../../format";
import { Address, ErrorNotice, Keys, Notice } from "../../ui/basics";
import { FormDialog, Input, Select, type Fields } from "../../ui/dialogs";
import { useDebounced } from "../../ui/debounced";
import { bodyOf, Value } from "../../ui/Value";
import { outcomeOf } from "./CommandOutcome";

type Unmatched = Schema["UnmatchedMessage"];

export const wholeUnmatched = async ({ number, queue }: Unmatched) =>
  bodyOf((await get("/unmatched/{number}", { number: String(number), queue: queue ?? undefined })).message);

/** Whether a message that was sent to the address comes in at the source. The server judges a topic's pattern. */
export function comesIn(address: string | null, process: string, from: Schema["Source"]) {
  if ("topic" in from) return !!address?.startsWith("/topic/");
  return address === addressOf(process, from);
}

export const addressOf = (process: string, from: Schema["Source"]) =>
  "operation" in from
    ? `/processes/${process}/operations/${from.operation}`
    : "queue" in from
      ? `/queue/${from.queue}`
      : `/topic/${from.topic}`;

const keysText = (keys: Schema["Correlation"][]) => keys.map(({ set, key }) => `${set} ${key.join(", ")}`).join("; ");

/** Without `instance`, the operator finds one by its key or id. */
export function Deliver({ message, instance }: { message: Unmatched; instance?: string }) {
  const [typed, setTyped] = useState("");
  const [picked, setPicked] = useState<string>();
  const term = useDebounced(typed.trim());
  const found = useApi(
    "/instances",
    { ...(isId(term) ? { id: term } : { like: term }), status: "running", include: "correlations", limit: 20 },
    { enabled: !!term, holdsStill: true },
  );
  const candidates = term
    ? (found.data?.items ?? []).map(({ id, process, correlations }) => ({ id, process, keys: correlations ?? [] }))
    : message.nearMisses
        .filter(({ status }) => status === "running")
        .map((miss) => ({ id: miss.instanceId, process: miss.process, keys: [miss] }));
  const id = instance ?? (candidates.find((one) => one.id === picked) ?? candidates[0])?.id;
  // A try whose answer was lost may have moved the instance on, and must still be open to a repeat.
  const target = useApi("/instances/{id}", { id: id ?? "", maxValueBytes: 0 }, { enabled: !!id, holdsStill: true });
  const waits = (target.data?.waitingFor ?? []).flatMap((wait) =>
    wait.type === "message" && comesIn(message.address, target.data?.process ?? "", wait.source) ? [wait] : [],
  );
  const choices = [...new Map(waits.map((wait) => [JSON.stringify(wait.correlations), wait]))];
  const likeliest = choices.find(([, wait]) =>
    message.nearMisses.some((miss) => wait.correlations.some((key) => keysText([key]) === keysText([miss]))),
  );
  const run = async (field: Fields) => {
    const keys = field("keys") ? (JSON.parse(field("keys")) as Schema["Correlation"][]) : undefined;
    const order = { instance: id ?? "", queue: message.queue, keys, reason: field("reason") };
    const after = await post("/unmatched/{number}/deliver", { number: String(message.number) }, order);
    return outcomeOf(after, { did: `The message was delivered to ${after.process} ${shortId(after.id)}` });
  };
  const isReady = typed.trim() === term && target.data?.status === "running" && waits.length > 0;
  return (
    <FormDialog title="Deliver this message?" submit="Deliver" run={run} disabled={!isReady} recorded>
      <p>
        It came to {message.address && <Address is={message.address} />} with{" "}
        {message.keys.length ? <Keys of={message.keys} /> : "no key"}. The instance gets it as it is, whatever that key
        says. This cannot be undone.
      </p>
      <Value value={bodyOf(message.message)} truncated={message.truncated} whole={() => wholeUnmatched(message)} />
      {!instance && (
        <>
          <Input
            label="Find the instance"
            placeholder="Its key or its id"
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
          {candidates.length > 0 && (
            <Select
              label="Instance"
              value={id}
              onChange={(event) => setPicked(event.target.value)}
              options={candidates.map((one) => [one.id, `${one.process} ${shortId(one.id)} · ${keysText(one.keys)}`])}
            />
          )}
          {found.data?.items.length === 0 && <Notice tone="amber">No running instance has this key or id.</Notice>}
        </>
      )}
      <ErrorNotice error={found.error ?? target.error} />
      {choices.length > 1 ? (
        <Select
          key={id}
          label="The wait that takes it"
          name="keys"
          defaultValue={likeliest?.[0]}
          options={choices.map(([keys, wait]) => [keys, `${wait.activity} · ${keysText(wait.correlations)}`])}
        />
      ) : (
        target.data &&
        waits[0] && (
          <p>
            <b>{target.data.process}</b> <code>{shortId(target.data.id)}</code> waits for it on{" "}
            {source(waits[0].source)} <Keys of={waits[0].correlations} />
          </p>
        )
      )}
      {target.data && (target.data.status !== "running" || !waits.length) && (
        <Notice tone="amber">
          {target.data.status === "running"
            ? "The instance does not wait for such a message now."
            : `Only a running instance can take it, and this one's status is ${target.data.status}.`}
        </Notice>
      )}
    </FormDialog>
  );
}
