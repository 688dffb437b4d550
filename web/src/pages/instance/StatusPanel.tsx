// The answer to "why is it stuck?": its incident, or all that it waits for, with the way out beside each.
import { useState, type ReactNode } from "react";
import type { Schema } from "../../api/client";
import { useApi } from "../../api/queries";
import { isLive, localName, plural } from "../../format";
import { Link, to } from "../../router";
import { Address, Button, Keys, type Tone } from "../../ui/basics";
import { DialogButton } from "../../ui/dialogs";
import { Icon, type IconName } from "../../ui/Icon";
import { ServerText } from "../../ui/ServerText";
import { SendDialog, targets } from "../../ui/SendDialog";
import { Ago, Countdown, Moment } from "../../ui/Time";
import { oneLine } from "../../ui/Value";
import { addressOf, comesIn } from "./Deliver";
import { Command, FireTimer, Skip } from "./commands";
import type { Event } from "./history";
import { NearMisses } from "./NearMisses";
import { EditVariable } from "./EditVariable";

type Instance = Schema["Instance"];
const SHOWN = 8;
const MORE = 500;

function Line({ icon, action, children }: { icon: IconName; action?: ReactNode; children: ReactNode }) {
  return (
    <li>
      <Icon name={icon} />
      <div>{children}</div>
      {action}
    </li>
  );
}

function Panel({
  tone,
  title,
  actions,
  children,
}: {
  tone: Tone;
  title: string;
  actions?: ReactNode;
  children: ReactNode;
}) {
  return (
    <section className={`status-panel ${tone}`} aria-label={title}>
      <div className="row apart">
        <h2>{title}</h2>
        <div className="row">{actions}</div>
      </div>
      {children}
    </section>
  );
}

function Wait({
  instance,
  wait,
  inbox,
}: {
  instance: Instance;
  wait: Schema["Wait"];
  inbox: Schema["UnclaimedMessage"][];
}) {
  const place = (
    <span className="muted">
      {" "}
      · {wait.activity}
      {wait.progress && ` · ${wait.progress}`}
    </span>
  );
  const fire = (due: string, text: string) =>
    instance.status === "running" && (
      <DialogButton small needs="operate" dialog={<FireTimer id={instance.id} activity={wait.activity} due={due} />}>
        {text}
      </DialogButton>
    );
  switch (wait.type) {
    case "message": {
      const from = wait.source;
      const [target, name] =
        "operation" in from
          ? [
              targets.operation(instance.process, from.operation),
              <>
                operation <b>{from.operation}</b>
              </>,
            ]
          : "queue" in from
            ? [targets.queue(from.queue), <Address is={`/queue/${from.queue}`} />]
            : [targets.topic(from.topic), <Address is={`/topic/${from.topic}`} />];
      const hint = wait.correlations.map(({ set, key }) => `Its key for ${set} must be ${key.join(", ")}.`).join(" ");
      const arrived = inbox.find(
        ({ address, correlations }) =>
          comesIn(address, instance.process, from) &&
          wait.correlations.every((key) => correlations.some((its) => JSON.stringify(its) === JSON.stringify(key))),
      );
      const address = "topic" in from && /[*>]/.test(from.topic) ? undefined : addressOf(instance.process, from);
      return (
        <Line
          icon={arrived ? "check" : "message"}
          action={
            !arrived && (
              <DialogButton
                small
                needs="send"
                dialog={
                  <SendDialog
                    to={[target]}
                    hint={hint}
                    receiver={{ name: instance.process, version: instance.version, keys: wait.correlations }}
                  />
                }
              >
                Send it
              </DialogButton>
            )
          }
        >
          A message on {name}
          {wait.correlations.length > 0 && (
            <>
              {" "}
              with <Keys of={wait.correlations} />
            </>
          )}
          {wait.selector && (
            <>
              {" "}
              where <code>{wait.selector}</code>
            </>
          )}
          {arrived && (
            <>
              {" "}
              <b>
                arrived <Ago at={arrived.since} />
              </b>
              , and is in its inbox until it is resumed
            </>
          )}
          {place}
          {!arrived && (
            <span className="muted">
              {" · "}
              <Link href={to.unmatched({ process: instance.process, address, for: instance.id })}>
                All unmatched there
              </Link>
            </span>
          )}
        </Line>
      );
    }
    case "timer":
      return (
        <Line icon="clock" action={fire(wait.due, "Fire now")}>
          A timer, due{" "}
          <b>
            <Countdown to={wait.due} />
          </b>
          , at <Moment at={wait.due} />
          {place}
        </Line>
      );
    case "call":
      return (
        <Line icon="call" action={wait.retryAt && fire(wait.retryAt, "Try now")}>
          An answer from <b>{wait.target}</b>:{" "}
          {wait.retryAt ? (
            <>
              the next attempt is{" "}
              <b>
                <Countdown to={wait.retryAt} />
              </b>
            </>
          ) : (
            `attempt ${wait.attempt} is under way`
          )}
          {place}
        </Line>
      );
    case "link":
      return (
        <Line icon="map">
          The link <b>{wait.link}</b>
          {place}
        </Line>
      );
    case "isolation":
      return <Line icon="scope">Its turn among the isolated scopes{place}</Line>;
  }
}

/** When it is due, so that what has no time comes first: that may happen at any moment. */
const dueOf = (wait: Schema["Wait"]) =>
  Date.parse((wait.type === "timer" ? wait.due : wait.type === "call" && wait.retryAt) || "") || 0;

function Waits({ instance }: { instance: Instance }) {
  const { id, status, waitingFor } = instance;
  const [shown, setShown] = useState(SHOWN);
  const listens = waitingFor.some((wait) => wait.type === "message");
  // A running instance takes what it waits for at once.
  const isStopped = listens && status !== "running";
  const inbox = useApi("/instances/{id}/inbox", { id, limit: 100, maxValueBytes: 0 }, { enabled: isStopped });
  // Neither kind may crowd out the other, however many there are of it.
  const [untimed, timed] = [waitingFor.filter((wait) => !dueOf(wait)), waitingFor.filter(dueOf)];
  timed.sort((one, other) => dueOf(one) - dueOf(other));
  const listed = [...untimed.slice(0, shown), ...timed.slice(0, shown)];
  const hidden = waitingFor.length - listed.length;
  return (
    <ul>
      {!(isStopped && inbox.isPending) &&
        listed.map((wait, index) => (
          <Wait key={index} instance={instance} wait={wait} inbox={(isStopped && inbox.data?.items) || []} />
        ))}
      {hidden > 0 && (
        <Line
          icon="plus"
          action={
            <Button small onClick={() => setShown(shown + MORE)}>
              {hidden > MORE ? "Show more" : "Show all"}
            </Button>
          }
        >
          {plural(hidden, "more wait")}
        </Line>
      )}
      {listens && <NearMisses instance={instance} />}
    </ul>
  );
}

function FaultText({ fault }: { fault: Schema["Fault"] }) {
  const status = fault.status && `status ${fault.status}`;
  const more = [
    status && !fault.message.includes(status) && status,
    fault.attempts && plural(fault.attempts, "attempt"),
  ]
    .filter(Boolean)
    .join(", ");
  return (
    <>
      <p>
        <b title={fault.name}>{localName(fault.name)}</b>
        {fault.message && (
          <>
            : <ServerText text={fault.message} />
          </>
        )}{" "}
        {more && <span className="muted">({more})</span>}
      </p>
      {fault.body != null && (
        <p>
          <code>{oneLine(fault.body)}</code>
        </p>
      )}
    </>
  );
}

export function StatusPanel({ instance, events }: { instance: Instance; events?: Event[] }) {
  const { id, status, fault, waitingFor } = instance;
  const at = fault?.activity ? ` at ${fault.activity}` : "";
  const action = status === "suspended" ? "suspend" : "terminate";
  const last = events?.findLast((event) => event.type === "operated" && event.action === action);
  const who = last?.type === "operated" && (
    <p>
      By {last.operator ?? "an operator"} at <Moment at={last.at} />
      {last.reason && `: ${last.reason}`}
    </p>
  );
  if (status === "incident" && fault) {
    return (
      <Panel
        tone="red"
        title={`Stopped by an incident${at}`}
        actions={
          <>
            <DialogButton needs="operate" dialog={<EditVariable instance={instance} />}>
              Edit variables
            </DialogButton>
            <DialogButton needs="operate" dialog={<Skip id={id} fault={fault} />}>
              Skip
            </DialogButton>
            <DialogButton needs="operate" look="primary" dialog={<Command id={id} action="retry" />}>
              Retry
            </DialogButton>
          </>
        }
      >
        <FaultText fault={fault} />
      </Panel>
    );
  }
  if (!isLive(status)) {
    const title = status === "faulted" ? `Ended by a fault${at}` : "Terminated";
    return (
      (fault || (who && status === "terminated")) && (
        <Panel tone={fault ? "violet" : "grey"} title={title}>
          {who}
          {fault && <FaultText fault={fault} />}
        </Panel>
      )
    );
  }
  const isSuspended = status === "suspended";
  return (
    <Panel
      tone={isSuspended ? "amber" : "blue"}
      title={isSuspended ? "Suspended, so its messages and timers wait" : waitingFor.length ? "Waiting for" : "Working"}
    >
      {isSuspended && who}
      <Waits instance={instance} />
    </Panel>
  );
}
