// What an operator can do with a queue's messages. An action on many first shows how many, and takes no others.
import { useQuery } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { get, post, remove, type Schema } from "../../api/client";
import { count, plural } from "../../format";
import { Loaded, Notice } from "../../ui/basics";
import { FormDialog, Input, type Fields } from "../../ui/dialogs";
import { bodyOf } from "../../ui/Value";

/** One row by its number, or all that a selector matches. Without either, all. */
export interface Choice {
  number?: number;
  selector?: string;
}
interface Props {
  queue: string;
  choice: Choice;
}
interface Chosen {
  numbers?: number[];
  selector?: string;
  counted?: string;
}

export async function wholeBody(place: "messages" | "journal", name: string, number: number) {
  const { items } = await get(`/queues/{name}/${place}`, { name, limit: 1, cursor: String(number - 1) });
  if (items[0]?.number !== number) throw new Error("The message is no longer there.");
  return bodyOf(items[0]);
}

interface ActionProps extends Props {
  title: string;
  submit: string;
  /** The verb for the outcome, such as "Moved". */
  did: string;
  /** It ends a sentence that begins with the messages. */
  effect: string;
  destructive?: boolean;
  /** For a replay, which counts in the journal. */
  period?: { from?: string; until?: string };
  action?: "purge" | "move" | "resubmit";
  run: (chosen: Chosen, field: Fields) => Promise<Schema["Affected"]>;
  children?: ReactNode;
}

function Action({ queue: name, choice, did, effect, period, action, run, children, ...dialog }: ActionProps) {
  const { number, selector } = choice;
  const isOne = number !== undefined;
  // It is never read again while the dialog is open, so the number that was read is the number that is confirmed.
  const counting = useQuery({
    queryKey: ["count", name, selector, action, period],
    queryFn: () =>
      period
        ? get("/queues/{name}/journal/count", { name, selector, ...period })
        : get("/queues/{name}/count", { name, selector, action }),
    enabled: !isOne,
    staleTime: "static",
    gcTime: 0,
  });
  const expected = isOne ? 1 : (counting.data?.count ?? 0);
  const act = async (field: Fields) => {
    const done = await run(isOne ? { numbers: [number] } : { selector, counted: counting.data?.counted }, field);
    if (!done.count) throw new Error(`Nothing was ${did.toLowerCase()}: ${done.reason ?? "they have left meanwhile"}.`);
    return done.count < expected
      ? `${did} ${count(done.count)} of ${plural(expected, "message")}. The rest were taken or removed meanwhile`
      : `${did} ${plural(done.count, "message")}`;
  };
  const place = period ? `the journal of ${name}` : name;
  const matching = selector && (
    <>
      {" "}
      where <code>{selector}</code>
    </>
  );
  return (
    <FormDialog {...dialog} disabled={!expected} run={act}>
      <div className="stack wraps" aria-live="polite">
        {isOne ? (
          <p>
            This message in {place} {effect}.
          </p>
        ) : (
          <Loaded from={counting}>
            {(found) => (
              <>
                <p>
                  <strong>{found.count ? plural(found.count, "message") : "No message"}</strong> in {place}
                  {matching} {effect}.
                </p>
                {found.reason && <Notice tone="amber">Left out: {found.reason}.</Notice>}
              </>
            )}
          </Loaded>
        )}
      </div>
      {children}
    </FormDialog>
  );
}

export function Resubmit(props: Props) {
  return (
    <Action
      {...props}
      title="Resubmit?"
      submit="Resubmit"
      did="Resubmitted"
      effect="will be sent back to the place of failure, unchanged"
      action="resubmit"
      run={(chosen) => post("/queues/{name}/resubmit", { name: props.queue }, chosen)}
    />
  );
}

export function Move(props: Props) {
  return (
    <Action
      {...props}
      title="Move to another queue"
      submit="Move"
      did="Moved"
      effect="will be moved, with any delay that is left"
      action="move"
      run={(chosen, field) => post("/queues/{name}/move", { name: props.queue }, { ...chosen, to: field("to").trim() })}
    >
      <Input label="To the queue" name="to" required />
    </Action>
  );
}

/** From a field's time in the browser's zone. */
function instant(local: string, plusMs = 0) {
  return local ? new Date(Date.parse(local) + plusMs).toJSON() : undefined;
}

export function Replay(props: Props) {
  const [[from, setFrom], [until, setUntil]] = [useState(""), useState("")];
  // Times are shown to the second, so the last second counts whole.
  const period = { from: instant(from), until: instant(until, 999) };
  const time = { type: "datetime-local", step: 1, max: "9999-12-30T00:00" };
  return (
    <Action
      {...props}
      title="Replay from the journal"
      submit="Replay"
      did="Replayed"
      effect="will be copied and sent again"
      period={period}
      run={(chosen, field) =>
        post("/queues/{name}/journal/replay", { name: props.queue }, { ...chosen, ...period, to: field("to").trim() })
      }
    >
      <Input label="To the queue" name="to" required defaultValue={props.queue} />
      {props.choice.number === undefined && (
        <div className="fields">
          <Input {...time} label="Left the queue from" name="from" onChange={({ target }) => setFrom(target.value)} />
          <Input {...time} label="Until" name="until" onChange={({ target }) => setUntil(target.value)} />
        </div>
      )}
    </Action>
  );
}

export function Purge(props: Props) {
  return (
    <Action
      {...props}
      title={`Purge ${props.queue}?`}
      submit="Purge"
      did="Deleted"
      effect="will be deleted for good"
      action="purge"
      destructive
      run={({ selector, counted }) => remove("/queues/{name}/messages", { name: props.queue, selector, counted })}
    />
  );
}

export function DeleteMessage({ queue, number }: { queue: string; number: number }) {
  return (
    <Action
      queue={queue}
      choice={{ number }}
      title="Delete this message?"
      submit="Delete"
      did="Deleted"
      effect="will be deleted for good"
      destructive
      run={() => remove("/queues/{name}/messages/{id}", { name: queue, id: String(number) })}
    />
  );
}
