// Schedules: change them with a preview of their ticks, pause them, and run them now.
import { useState } from "react";
import { get, patch, post, remove, type Schema } from "../api/client";
import { pretty, typed } from "../api/json";
import { useApi, useList } from "../api/queries";
import { count, moment, momentIn } from "../format";
import { Link, to } from "../router";
import { Address, API, Card, Empty, Facts, Loaded, Notice, Page, Status } from "../ui/basics";
import { Dialog, ActionButton, FormDialog, Input, DialogButton, Select, TextArea, type Fields } from "../ui/dialogs";
import { changed, useEdit } from "../ui/edit";
import { useDebounced } from "../ui/debounced";
import { PagedTable } from "../ui/Table";
import { Ago, Countdown } from "../ui/Time";
import { Value } from "../ui/Value";

type Schedule = Schema["Schedule"];

type Times = Pick<Schedule, "cron" | "timezone">;

const MISSED = { once: "Fire the latest missed tick", all: "Fire every missed tick", skip: "Fire no missed tick" };
const OVERLAP = { allow: "Tick all the same", skip: "Leave the tick out" };
const TICKS = 5;

const reread = (name: string) => () => get("/schedules/{name}", { name });

const target = ({ process, operation, queue, topic }: Schedule) =>
  process ? (
    <>
      process <Link href={to.process(process)}>{process}</Link>
      {operation && ` · ${operation}`}
    </>
  ) : (
    <Address is={queue ? `/queue/${queue}` : `/topic/${topic}`} />
  );

/** In the schedule's zone, and in the viewer's if that shows another time. */
function Tick({ at, zone }: { at: string; zone: string }) {
  const there = momentIn(at, zone);
  return (
    <time dateTime={at}>
      {there} {!there.startsWith(moment(at)) && <small className="muted">{moment(at)} your time</small>}
    </time>
  );
}

/** The ticks that the schedule has with these times. An interval counts from its next tick unless they are new. */
function Ticks({ name, times }: { name: string; times: Times }) {
  const often = { refetchInterval: 2000 };
  const now = useApi("/schedules/{name}", { name }, often).data;
  const next = (now?.cron === times.cron && now.timezone === times.timezone && now.nextAt) || undefined;
  const preview = useApi(
    "/schedules/preview",
    { ...times, after: next, count: TICKS },
    { ...often, enabled: !!now, keep: true },
  );
  const first = next && !preview.isPlaceholderData ? [next] : [];
  return (
    <>
      <h3>The next ticks{now?.paused ? ", if it were resumed now" : now && !next && ", if it were saved now"}</h3>
      <Loaded from={preview}>
        {({ items }) => (
          <ol className="ticks" aria-label="The next ticks">
            {[...first, ...items].slice(0, TICKS).map((at) => (
              <li key={at}>
                <Tick at={at} zone={times.timezone.trim()} />
              </li>
            ))}
          </ol>
        )}
      </Loaded>
    </>
  );
}

const whole = (schedule: Schedule) => (
  <>
    <Facts
      of={[
        ["To", target(schedule)],
        ["Times", <code>{schedule.cron}</code>],
        ["Time zone", schedule.timezone],
        ["After downtime", MISSED[schedule.missed as keyof typeof MISSED]],
        ["While the last run is live", OVERLAP[schedule.overlap as keyof typeof OVERLAP]],
        ["Paused", schedule.paused && "Yes"],
        ["Last tick", schedule.lastAt && <Tick at={schedule.lastAt} zone={schedule.timezone} />],
      ]}
    />
    <h3>Parameters</h3>
    <Value value={schedule.parameters} />
  </>
);

const Retired = ({ schedule: { process, targetRetired } }: { schedule: Schedule }) =>
  targetRetired && (
    <Notice tone="amber">
      The process {process} is retired. Until it is reinstated or deployed again, scheduled ticks are left out, and one
      that is run by hand starts nothing.
    </Notice>
  );

function View({ schedule }: { schedule: Schedule }) {
  const { name, cron, timezone } = schedule;
  return (
    <Dialog title={name}>
      <div className="dialog-body">
        <Retired schedule={schedule} />
        {whole(schedule)}
        <Ticks name={name} times={{ cron, timezone }} />
      </div>
    </Dialog>
  );
}

function Change({ schedule }: { schedule: Schedule }) {
  const [{ name }, save] = [schedule, useEdit(schedule, whole)];
  const [times, setTimes] = useState({ cron: schedule.cron, timezone: schedule.timezone });
  const debounced = useDebounced(times);
  const run = async (field: Fields) => {
    const parameters = typed("The parameters", field("parameters"));
    const change = changed(schedule, { ...times, missed: field("missed"), overlap: field("overlap"), parameters });
    await save((etag) => patch("/schedules/{name}", { name }, change, etag), reread(name));
    return "The schedule is changed";
  };
  return (
    <FormDialog title={`Change ${schedule.name}`} submit="Save" run={run}>
      <div className="fields">
        <Input
          label="Cron expression or interval"
          name="cron"
          className="mono"
          required
          value={times.cron}
          onChange={(event) => setTimes({ ...times, cron: event.target.value })}
        />
        <Input
          label="Time zone"
          name="timezone"
          list="zones"
          required
          value={times.timezone}
          onChange={(event) => setTimes({ ...times, timezone: event.target.value })}
        />
      </div>
      <datalist id="zones">
        {Intl.supportedValuesOf("timeZone").map((zone) => (
          <option key={zone} value={zone} />
        ))}
      </datalist>
      <Ticks name={name} times={debounced} />
      <div className="fields">
        <Select label="After downtime" name="missed" defaultValue={schedule.missed} options={Object.entries(MISSED)} />
        <Select
          label="While the last run is live"
          name="overlap"
          defaultValue={schedule.overlap}
          options={Object.entries(OVERLAP)}
        />
      </div>
      <TextArea
        label="Parameters"
        name="parameters"
        rows={3}
        defaultValue={pretty(schedule.parameters)}
        hint="A JSON object, which every tick carries"
      />
    </FormDialog>
  );
}

export function RunNow({ schedule }: { schedule: Schedule }) {
  const run = async () => {
    const { outcome, reason } = await post("/schedules/{name}/run", { name: schedule.name });
    if (outcome === "sent") return "The tick is sent";
    return outcome === "dead" ? (
      <Notice tone="red">
        The tick became a <Link href={to.unmatched({ state: "dead", process: schedule.process })}>dead letter</Link>:{" "}
        {reason}.
      </Notice>
    ) : (
      <Notice tone="amber">
        {outcome === "unrouted"
          ? "Nobody subscribes to the topic, so the tick went nowhere."
          : "The tick is stored, but has not reached the process yet."}
      </Notice>
    );
  };
  return (
    <FormDialog title={`Run ${schedule.name} now?`} submit="Run now" run={run}>
      <p>It sends one tick, beside those that are scheduled.</p>
      <Retired schedule={schedule} />
    </FormDialog>
  );
}

function Delete({ schedule }: { schedule: Schedule }) {
  const [{ name }, save] = [schedule, useEdit(schedule, whole)];
  const run = async () => {
    await save((etag) => remove("/schedules/{name}", { name }, undefined, etag), reread(name));
    return "The schedule is deleted";
  };
  return (
    <FormDialog title={`Delete ${name}?`} submit="Delete" run={run} destructive>
      <p>It ticks no more.</p>
    </FormDialog>
  );
}

function Actions({ schedule }: { schedule: Schedule }) {
  const { name, paused, declared } = schedule;
  return (
    <>
      {!declared && (
        <DialogButton small look="danger" needs="operate" dialog={<Delete schedule={schedule} />}>
          Delete
        </DialogButton>
      )}
      <DialogButton small needs="operate" dialog={<RunNow schedule={schedule} />}>
        Run now
      </DialogButton>
      <ActionButton
        action={`${paused ? "Resume" : "Pause"} ${name}`}
        small
        needs="operate"
        run={() =>
          post(`/schedules/{name}/${paused ? "resume" : "pause"}`, { name }).then(
            () => `${name} is ${paused ? "resumed" : "paused"}`,
          )
        }
      >
        {paused ? "Resume" : "Pause"}
      </ActionButton>
      <DialogButton small needs="operate" dialog={<Change schedule={schedule} />}>
        Change
      </DialogButton>
      <DialogButton small look="quiet" dialog={<View schedule={schedule} />}>
        View
      </DialogButton>
    </>
  );
}

export function SchedulesPage() {
  return (
    <Page title="Schedules">
      <Card>
        <PagedTable
          list={useList("/schedules", {}, { refetchInterval: 2000 })}
          id={({ name }) => name}
          empty={
            <Empty
              title="No schedules yet"
              command={`curl -X PUT ${API}/schedules/stock -d '{"cron": "@every 10m", "queue": "stock.checks"}'`}
            >
              A process declares one in its receive, or you make one:
            </Empty>
          }
          columns={[
            {
              head: "Schedule",
              kind: "wide",
              cell: (one) => (
                <>
                  {one.name} {one.overridden && <Status is="changed" tone="amber" />}
                  <small>to {target(one)}</small>
                </>
              ),
            },
            {
              head: "Times",
              cell: (one) => (
                <>
                  <code>{one.cron}</code>
                  <small>{one.timezone}</small>
                </>
              ),
            },
            {
              head: "Next",
              cell: (one) =>
                one.paused || one.targetRetired ? (
                  <>
                    {one.paused && <Status is="paused" />}{" "}
                    {one.targetRetired && <Status is="target retired" tone="red" />}
                  </>
                ) : (
                  one.nextAt && (
                    <>
                      <Countdown to={one.nextAt} />
                      <small>
                        <Tick at={one.nextAt} zone={one.timezone} />
                      </small>
                    </>
                  )
                ),
            },
            {
              head: "Last",
              cell: (one) => (one.lastAt ? <Ago at={one.lastAt} /> : <span className="muted">never</span>),
            },
            {
              head: "Fired",
              kind: "number",
              cell: (one) => (
                <>
                  {count(one.fired)}
                  {one.skipped > 0 && <small>{count(one.skipped)} skipped</small>}
                </>
              ),
            },
            { head: "Actions", kind: "actions", cell: (one) => <Actions schedule={one} /> },
          ]}
        />
      </Card>
    </Page>
  );
}
