// Durable subscriptions: listing, adding, changing and ending them, with a selector tried on recent messages.
import { useState } from "react";
import { get, put, remove, type Schema } from "../../api/client";
import { useAll, useApi } from "../../api/queries";
import { count, plural, shellWord } from "../../format";
import { Link, to } from "../../router";
import { API, Card, Empty, Facts, Loaded, Notice, Status } from "../../ui/basics";
import { FormDialog, Input, DialogButton, type Fields } from "../../ui/dialogs";
import { useEdit } from "../../ui/edit";
import { useDebounced } from "../../ui/debounced";
import { Table } from "../../ui/Table";
import { bodyOf, oneLine } from "../../ui/Value";
import { asNew, checkName } from "./names";
import { matches } from "./patterns";

type Subscription = Schema["Subscription"];

const SHOWN = 8;

function SelectorPreview({ topic, selector }: { topic: string; selector: string }) {
  const recent = useApi("/topics/{name}/recent", { name: topic, selector, maxValueBytes: 200 }, { keep: true });
  if (recent.error) return <Notice tone="amber">{recent.error.message}</Notice>;
  return (
    <Loaded from={recent}>
      {({ items }) =>
        items.length ? (
          <>
            <p>
              It would have got <strong>{count(items.filter((one) => one.matches).length)}</strong> of the last{" "}
              {plural(items.length, "message")}.
            </p>
            <Table
              rows={items.slice(0, SHOWN)}
              id={({ id }) => id}
              columns={[
                {
                  head: "Selector",
                  cell: (one) => (one.matches ? <Status is="matches" tone="green" /> : <Status is="no match" />),
                },
                {
                  head: "Body and properties",
                  kind: "wide",
                  cell: (one) => (
                    <>
                      <code>{oneLine(bodyOf(one), one.truncated)}</code>
                      <small>{oneLine(one.properties)}</small>
                    </>
                  ),
                },
              ]}
            />
          </>
        ) : (
          <p className="muted">
            There is no message to try it on. A topic&apos;s messages are kept only in its subscriptions and their
            journals.
          </p>
        )
      }
    </Loaded>
  );
}

const facts = (now: Subscription) => (
  <Facts
    of={[
      ["Topic", now.topic],
      ["Selector", now.selector ? <code>{now.selector}</code> : "None"],
    ]}
  />
);

/** Changes `known`, or else adds one. Without a `topic` to start from, it names a new topic, and goes on to its page. */
export function Subscribe({ known, topic: given }: { known?: Subscription; topic?: string }) {
  const [topic, setTopic] = useState(known?.topic ?? given ?? "");
  const [selector, setSelector] = useState(known?.selector ?? "");
  const tried = { topic: useDebounced(topic.trim()), selector: useDebounced(selector.trim()) };
  const isNewTopic = !known && !given;
  const save = useEdit(known, facts);
  const run = async (field: Fields) => {
    const name = known?.name ?? checkName(field("name"));
    const interest = { topic: checkName(topic), selector: selector.trim() || null };
    const write = (etag: string | null) => put("/subscriptions/{name}", { name }, interest, etag);
    await (known
      ? save(write, () => get("/subscriptions/{name}", { name }))
      : asNew("subscription", name, write(null)));
    return { text: `The subscription ${name} is saved`, href: isNewTopic ? to.topic(interest.topic) : undefined };
  };
  return (
    <FormDialog
      title={known ? `Subscription ${known.name}` : isNewTopic ? "New topic" : "Add a subscription"}
      submit={known ? "Save" : "Subscribe"}
      run={run}
    >
      {isNewTopic && <p>A topic keeps messages only for its subscriptions, so it starts with one.</p>}
      {!known && <Input label="Subscription" name="name" required hint="Its messages wait in a queue of this name" />}
      <Input
        label="Topic"
        name="topic"
        required
        hint="In a dotted name, * stands for one level, and a final > for any number"
        value={topic}
        onChange={({ target }) => setTopic(target.value)}
      />
      <Input
        label="Selector"
        name="selector"
        className="mono"
        placeholder="region = 'eu'"
        hint={known ? "It applies to new messages. Those that wait stay" : "Without one, it gets every message"}
        value={selector}
        onChange={({ target }) => setSelector(target.value)}
      />
      <div className="stack" role="group" aria-label="Recent messages" aria-live="polite">
        {!["", ".", ".."].includes(tried.topic) && <SelectorPreview {...tried} />}
      </div>
    </FormDialog>
  );
}

function Unsubscribe(known: Subscription) {
  const [{ name, topic }, save] = [known, useEdit(known, facts)];
  const waiting = useApi("/queues/{name}/count", { name }, { holdsStill: true });
  const run = async () => {
    await save(
      (etag) => remove("/subscriptions/{name}", { name, counted: waiting.data?.counted }, undefined, etag),
      () => get("/subscriptions/{name}", { name }),
    );
    const ended = `The subscription ${name} has ended`;
    const left = await get("/queues/{name}/count", { name }).catch(() => undefined);
    if (left?.count)
      return (
        <Notice tone="amber">
          {ended}. {plural(left.count, "message")} that the count did not include {left.count > 1 ? "stay" : "stays"} in
          the queue <Link href={to.queue(name)}>{name}</Link>.
        </Notice>
      );
    // Its queue's page may be gone with it.
    return { text: ended, href: location.pathname === to.queue(name) ? to.topic(topic) : undefined };
  };
  return (
    <FormDialog title={`End the subscription ${name}?`} submit="End" destructive disabled={!waiting.data} run={run}>
      <Loaded from={waiting}>
        {(found) => (
          <>
            <p className="wraps">
              It gets no more messages from {topic}. What waits in it now is deleted for good, which is{" "}
              <strong>{plural(found.count, "message")}</strong>.
            </p>
            {found.reason && <Notice tone="amber">Left out: {found.reason}.</Notice>}
          </>
        )}
      </Loaded>
    </FormDialog>
  );
}

export function SubscriptionActions({ of }: { of: Subscription }) {
  const button = { small: true, look: "quiet", needs: "send" } as const;
  return (
    <>
      <DialogButton {...button} dialog={<Subscribe known={of} />}>
        Change
      </DialogButton>
      <DialogButton {...button} dialog={<Unsubscribe {...of} />}>
        End
      </DialogButton>
    </>
  );
}

/** It makes a subscription under a name that is free, and is refused if that has been taken since. */
function command(topic: string, all: Subscription[]) {
  const stem = `${topic.replace(/[*>]/g, "any").slice(0, 60)}.audit`;
  let name = stem;
  for (let n = 2; all.some((one) => one.name === name); n++) name = `${stem}${n}`;
  const address = shellWord(`${API}/subscriptions/${encodeURIComponent(name)}`);
  return `curl -X PUT ${address} -H 'If-None-Match: *' -d ${shellWord(JSON.stringify({ topic }))}`;
}

export function Subscriptions({ topic }: { topic: string }) {
  const add = (
    <DialogButton small icon="plus" needs="send" dialog={<Subscribe topic={topic} />}>
      Add a subscription
    </DialogButton>
  );
  return (
    <Card title="Durable subscriptions" actions={add}>
      <Loaded from={useAll("/subscriptions", {})}>
        {(all) => (
          <Table
            rows={all.filter((one) => matches(one.topic, topic) || matches(topic, one.topic))}
            id={(one) => one.name}
            href={(one) => to.queue(one.name)}
            empty={<Empty title="No subscription gets its messages" command={command(topic, all)} />}
            columns={[
              { head: "Queue", cell: (one) => <Link href={to.queue(one.name)}>{one.name}</Link> },
              { head: "Topic", cell: (one) => one.topic },
              { head: "Selector", kind: "wide", cell: (one) => one.selector && <code>{one.selector}</code> },
              { head: "Actions", kind: "actions", cell: (one) => <SubscriptionActions of={one} /> },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
