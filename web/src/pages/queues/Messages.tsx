// Browsing a queue or its journal. Only the start of each body is read, until someone asks for more.
import { useState, type FormEvent } from "react";
import type { Schema } from "../../api/client";
import { useList } from "../../api/queries";
import { bytes, shellWord, shortId } from "../../format";
import { useParams } from "../../router";
import { API, Button, Empty, Status } from "../../ui/basics";
import { Dialog, fieldsOf, DialogButton } from "../../ui/dialogs";
import { PagedTable } from "../../ui/Table";
import { Moment } from "../../ui/Time";
import { bodyOf, MessageDetails, oneLine, PREVIEW_BYTES } from "../../ui/Value";
import { DeleteMessage, Move, Purge, Replay, Resubmit, wholeBody } from "./actions";
import { isDeadLetters } from "./Queues";

type Message = Schema["BrowsedMessage"] | Schema["JournalledMessage"];

export function Messages({
  queue: { name, policy },
  place,
}: {
  queue: Schema["Queue"];
  place: "messages" | "journal";
}) {
  const [params, change] = useParams();
  const selector = params.selector?.trim() || undefined;
  const list = useList(`/queues/{name}/${place}`, { name, selector, limit: 25, maxValueBytes: PREVIEW_BYTES });
  const [isJournal, isDead] = [place === "journal", isDeadLetters(name)];
  const [draft, setDraft] = useState({ over: selector, text: selector ?? "" });
  if (draft.over !== selector) setDraft({ over: selector, text: selector ?? "" });
  // A selector counts as soon as it is typed, and until its removal is applied, so an action errs on the narrow side.
  const choice = { selector: draft.text.trim() || selector };
  const all = {
    small: true,
    needs: "operate",
    disabled: choice.selector === selector && !list.data?.length,
  } as const;
  const these = choice.selector ? "matches" : "all";
  const canResubmit = isDead || list.data?.some((message) => "origin" in message);
  const details = (message: Message) => (
    <Dialog title="Message" wide>
      <div className="dialog-body">
        <MessageDetails
          message={message}
          truncated={message.truncated}
          whole={() => wholeBody(place, name, message.number)}
        />
      </div>
    </Dialog>
  );
  const actions = (message: Message) => {
    const [one, choice] = [{ small: true, look: "quiet", needs: "operate" } as const, { number: message.number }];
    if ("outcome" in message)
      return (
        <DialogButton {...one} dialog={<Replay queue={name} choice={choice} />}>
          Replay
        </DialogButton>
      );
    return (
      message.state !== "leased" && (
        <>
          {message.origin && (
            <DialogButton {...one} dialog={<Resubmit queue={name} choice={choice} />}>
              Resubmit
            </DialogButton>
          )}
          <DialogButton {...one} dialog={<Move queue={name} choice={choice} />}>
            Move
          </DialogButton>
          <DialogButton {...one} dialog={<DeleteMessage queue={name} number={message.number} />}>
            Delete
          </DialogButton>
        </>
      )
    );
  };
  const empty = selector ? (
    <Empty title="No message matches" />
  ) : !isJournal ? (
    <Empty
      title="The queue is empty"
      command={`curl ${shellWord(`${API}/queues/${encodeURIComponent(name)}/messages`)} -d '{"n": 1}'`}
    />
  ) : policy.journal ? (
    <Empty title="The journal is empty" />
  ) : (
    <Empty title="This queue keeps no journal">Its policy can keep consumed and expired messages for a while.</Empty>
  );
  return (
    <>
      <div className="card-head">
        <form
          className="row grows"
          style={{ flexBasis: 260 }}
          onSubmit={(event: FormEvent<HTMLFormElement>) => change({ selector: fieldsOf(event)("selector").trim() })}
        >
          <input
            className="mono grows"
            name="selector"
            aria-label="Selector"
            placeholder="A selector, such as region = 'eu'"
            value={draft.text}
            onChange={({ target }) => setDraft({ over: selector, text: target.value })}
            spellCheck={false}
          />
          <Button type="submit" icon="search" aria-label="Find" />
        </form>
        <div className="row" onClick={() => change(choice)}>
          {isJournal ? (
            <DialogButton {...all} dialog={<Replay queue={name} choice={choice} />}>
              Replay {these}
            </DialogButton>
          ) : (
            <>
              {canResubmit && (
                <DialogButton {...all} dialog={<Resubmit queue={name} choice={choice} />}>
                  Resubmit {these}
                </DialogButton>
              )}
              <DialogButton {...all} dialog={<Move queue={name} choice={choice} />}>
                Move {these}
              </DialogButton>
              <DialogButton {...all} look="danger" dialog={<Purge queue={name} choice={choice} />}>
                Purge {these}
              </DialogButton>
            </>
          )}
        </div>
      </div>
      <PagedTable<Message>
        list={list}
        id={(message) => message.number}
        empty={empty}
        columns={[
          {
            head: "Message",
            cell: (message) => (
              <DialogButton small look="quiet" dialog={details(message)}>
                <code className="link">{shortId(message.id)}</code>
              </DialogButton>
            ),
          },
          { head: "Number", cell: (message) => <span className="muted">{message.number}</span> },
          { head: "State", cell: (message) => <Status is={"outcome" in message ? message.outcome : message.state} /> },
          {
            head: "Body",
            kind: "wide",
            cell: (message) => {
              const why = message.properties.deadLetterReason;
              return (
                <>
                  {message.bodyType && message.bodyType !== "text" && message.bodyType !== "none" && (
                    <span className="muted">{message.bodyType} </span>
                  )}
                  {!!message.truncated && <span className="muted">{bytes(message.truncated)} </span>}
                  <code>{oneLine(bodyOf(message), message.truncated)}</code>
                  {typeof why === "string" && <small title={why}>{why}</small>}
                </>
              );
            },
          },
          { head: "Correlation id", cell: (message) => message.correlationId },
          {
            head: isJournal ? "Left" : "Sent",
            cell: (message) => <Moment at={"leftAt" in message ? message.leftAt : message.timestamp} />,
          },
          { head: "Actions", kind: "actions", cell: actions },
        ]}
      />
    </>
  );
}
