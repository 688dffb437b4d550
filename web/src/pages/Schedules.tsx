// Schedules: change them with a preview of their ticks, pause them, and run them now.
import { useState } from "react";
import { patch, post, remove, type Schema } from "../api/client";
import { pretty, typed } from "../api/json";
import { useApi, useList } from "../api/queries";
import { count } from "../format";
import { Link, to } from "../router";
import { Address, API, Card, Empty, Loaded, Page, Status } from "../ui/basics";
import { Does, FormDialog, Input, Opens, Select, TextArea, type Fields } from "../ui/dialogs";
import { useSettled } from "../ui/settled";
import { PagedTable } from "../ui/Table";
import { Ago, Countdown, Moment } from "../ui/Time";

type Schedule = Schema["Schedule"];

function Change({ schedule }: { schedule: Schedule }) {
  const [times, setTimes] = useState({ cron: schedule.cron, timezone: schedule.timezone });
  const preview = useApi("/schedules/preview", { ...useSettled(times), count: 5 }, { keep: true });
  const run = async (field: Fields) => {
    const parameters = typed("The parameters", field("parameters"));
    await patch(
      "/schedules/{name}",
      { name: schedule.name },
      { ...times, missed: field("missed"), overlap: field("overlap"), parameters },
    );
    return "The schedule is changed";
  };
  return (
    <FormDialog title={`Change ${schedule.name}`} submit="Save" run={run}>
      <div className="fields">
        <Input
          label="Cron expression or interval"
          className="mono"
          required
          value={times.cron}
          onChange={(event) => setTimes({ ...times, cron: event.target.value })}
        />
        <Input
          label="Time zone"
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
      <h3>The next ticks, in your time zone</h3>
      <Loaded from={preview}>
        {({ items }) => (
          <ol className="ticks" aria-label="The next ticks">
            {items.map((at) => (
              <li key={at}>
                <Moment at={at} />{" "}
                <span className="muted">
                  <Countdown to={at} />
                </span>
              </li>
            ))}
          </ol>
        )}
      </Loaded>
      <div className="fields">
        <Select
          label="After downtime"
          name="missed"
          defaultValue={schedule.missed}
          options={[
            ["once", "Fire the latest missed tick"],
            ["all", "Fire every missed tick"],
            ["skip", "Fire no missed tick"],
          ]}
        />
        <Select
          label="While the last run is live"
          name="overlap"
          defaultValue={schedule.overlap}
          options={[
            ["allow", "Tick all the same"],
            ["skip", "Leave the tick out"],
          ]}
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

function Actions({ schedule }: { schedule: Schedule }) {
  const { name, paused, declared } = schedule;
  const run = () => post("/schedules/{name}/run", { name }).then(() => "The tick is sent");
  const erase = () => remove("/schedules/{name}", { name }).then(() => "The schedule is deleted");
  return (
    <>
      {!declared && (
        <Opens
          small
          look="danger"
          needs="operate"
          dialog={
            <FormDialog title={`Delete ${name}?`} submit="Delete" run={erase} destructive>
              <p>It ticks no more.</p>
            </FormDialog>
          }
        >
          Delete
        </Opens>
      )}
      <Opens
        small
        needs="operate"
        dialog={
          <FormDialog title={`Run ${name} now?`} submit="Run now" run={run}>
            <p>It sends one tick, beside those that are scheduled.</p>
          </FormDialog>
        }
      >
        Run now
      </Opens>
      <Does
        small
        needs="operate"
        run={() =>
          post(`/schedules/{name}/${paused ? "resume" : "pause"}`, { name }).then(
            () => `${name} is ${paused ? "resumed" : "paused"}`,
          )
        }
      >
        {paused ? "Resume" : "Pause"}
      </Does>
      <Opens small needs="operate" dialog={<Change schedule={schedule} />}>
        Change
      </Opens>
    </>
  );
}

export function SchedulesPage() {
  const target = ({ process, operation, queue, topic }: Schedule) =>
    process ? (
      <>
        process <Link href={to.process(process)}>{process}</Link>
        {operation && ` · ${operation}`}
      </>
    ) : (
      <Address is={queue ? `/queue/${queue}` : `/topic/${topic}`} />
    );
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
              cell: (one) => (one.paused ? <Status is="paused" /> : one.nextAt && <Countdown to={one.nextAt} />),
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
