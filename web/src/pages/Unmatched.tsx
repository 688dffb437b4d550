// Held messages and dead letters: the key that was computed for each, why nothing took it, and what came close.
import type { FormEvent } from "react";
import { remove, type Schema } from "../api/client";
import { useAll, useApi, useList } from "../api/queries";
import { compact } from "../format";
import { Link, to, useParams } from "../router";
import { Address, Button, Card, Empty, InstanceLink, Key, Loaded, Page, Status, Tabs, useChoice } from "../ui/basics";
import { fieldsOf, FormDialog, DialogButton } from "../ui/dialogs";
import { Icon } from "../ui/Icon";
import { ServerText } from "../ui/ServerText";
import { More, NothingYet } from "../ui/Table";
import { Ago, Countdown } from "../ui/Time";
import { bodyOf, MessageDetails, oneLine, PREVIEW_BYTES } from "../ui/Value";
import { Deliver, wholeUnmatched } from "./instance/Deliver";
import { DeleteMessage, Resubmit } from "./queues/actions";

export function UnmatchedPage() {
  const [{ key, process, address, instance, for: meantFor }, change] = useParams();
  const overview = useApi("/overview", {}).data;
  const names = useAll("/processes", {}).data?.map(({ name }) => name) ?? [];
  const tab = (label: string, n = 0) => (
    <>
      {label} <span className="pill grey">{compact(n)}</span>
    </>
  );
  const tabs = { held: tab("Held", overview?.held), dead: tab("Dead letters", overview?.deadLetters) };
  const state = useChoice("state", tabs);
  const list = useList("/unmatched", {
    state,
    key,
    process,
    address,
    instance,
    limit: 20,
    maxValueBytes: PREVIEW_BYTES,
  });
  const search = (event: FormEvent<HTMLFormElement>) => change({ key: fieldsOf(event)("key") });
  const none =
    key || process || address || instance ? (
      <Empty title="No such message" />
    ) : state === "held" ? (
      <Empty title="No message is held">
        One that comes before its instance, or with a key that none has, waits here.
      </Empty>
    ) : (
      <Empty title="No dead letters">A message comes here when it expires, has no key, or is refused too often.</Empty>
    );
  return (
    <Page
      title="Unmatched messages"
      about="A held message still waits for an instance with its key. A dead letter has been given up on."
    >
      <div className="tab-bar">
        <Tabs name="state" label="State" options={tabs} />
        <select
          aria-label="Process"
          value={process ?? ""}
          onChange={(event) => change({ process: event.target.value })}
        >
          <option value="">Any process</option>
          {names.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <form className="row" onSubmit={search}>
          <input key={key} name="key" aria-label="Key" placeholder="A key like it, or an id" defaultValue={key} />
          <Button type="submit" icon="search" aria-label="Find" />
        </form>
      </div>
      {(address || instance || meantFor) && (
        <div className="row">
          {address && (
            <span>
              Sent to <Address is={address} />.
            </span>
          )}
          {instance && (
            <span>
              With a key like that of <InstanceLink id={instance} />.
            </span>
          )}
          {meantFor && (
            <span>
              Choose one to deliver to <InstanceLink id={meantFor} />.
            </span>
          )}
          <Button small onClick={() => change({ address: null, instance: null, for: null })}>
            Show all
          </Button>
        </div>
      )}
      <Loaded from={list}>
        {(items) => (
          <>
            {items.map((one) => (
              <Unmatched key={`${one.state} ${one.number}`} one={one} meantFor={meantFor ?? instance} />
            ))}
            {!items.length && <Card>{list.hasNextPage ? <NothingYet /> : none}</Card>}
            <More of={list} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Unmatched({ one, meantFor }: { one: Schema["UnmatchedMessage"]; meantFor?: string }) {
  const { number, state, message, truncated, address, heldSince, heldUntil, queue, keys, reason, nearMisses } = one;
  const discard = () =>
    remove("/unmatched/{number}", { number: String(number) }).then(() => "The message is discarded");
  return (
    <article className="card unmatched">
      <div className="row apart">
        <div className="row">
          <Status is={state} />
          <h2>{address ? <Address is={address} /> : "A message"}</h2>
          {keys.map((one, at) => (
            <Key key={at} of={one} />
          ))}
          <span className="muted">
            <Ago at={heldSince ?? message.timestamp} />
            {heldUntil && (
              <>
                {" "}
                · becomes a dead letter <Countdown to={heldUntil} />
              </>
            )}
            {queue && (
              <>
                {" "}
                · in <Link href={to.queue(queue)}>{queue}</Link>
              </>
            )}
          </span>
        </div>
        <div className="row">
          {address && (
            <DialogButton small needs="operate" dialog={<Deliver message={one} instance={meantFor} />}>
              Deliver
            </DialogButton>
          )}
          {queue ? (
            <>
              <DialogButton small needs="operate" dialog={<Resubmit queue={queue} choice={{ number }} />}>
                Resubmit
              </DialogButton>
              <DialogButton
                small
                look="danger"
                needs="operate"
                dialog={<DeleteMessage queue={queue} number={number} />}
              >
                Delete
              </DialogButton>
            </>
          ) : (
            <DialogButton
              small
              look="danger"
              needs="operate"
              dialog={
                <FormDialog title="Discard this message?" submit="Discard" run={discard} destructive>
                  <p>It is gone for good. A caller who waits for its reply gets an error.</p>
                </FormDialog>
              }
            >
              Discard
            </DialogButton>
          )}
        </div>
      </div>
      <p className="exact sentence">
        <ServerText text={reason} />
      </p>
      {nearMisses.map(({ instanceId, process, status, explanation }, at) => (
        <div key={at} className="near-miss amber">
          <Icon name="search" />
          <div className="exact sentence">
            <ServerText text={explanation} />
          </div>
          <span className="row">
            {process} <InstanceLink id={instanceId} /> <Status is={status} />
          </span>
        </div>
      ))}
      <details>
        <summary>
          <code>{oneLine(bodyOf(message), truncated) || "The message"}</code>
        </summary>
        <div className="stack">
          <MessageDetails message={message} truncated={truncated} whole={() => wholeUnmatched(one)} />
        </div>
      </details>
    </article>
  );
}
