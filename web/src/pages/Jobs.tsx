// Bulk jobs and their progress.
import { post, type Schema } from "../api/client";
import { useAll, useApi, useList } from "../api/queries";
import { ACTIONS, count, plural } from "../format";
import { Link, to, useParams, withQuery } from "../router";
import { Card, Empty, Facts, Figure, InstanceLink, Loaded, Notice, Page, Status, Count } from "../ui/basics";
import { FormDialog, DialogButton, type Fields } from "../ui/dialogs";
import { PagedTable, Table } from "../ui/Table";
import { Ago, Moment } from "../ui/Time";
import { BulkDialog } from "./instances/BulkDialog";
import { FilterText } from "./instances/FilterText";

type Job = Schema["Job"];

const done = (job: Job) => job.succeeded + job.skipped + job.failed;
const title = (job: Job) =>
  `${ACTIONS[job.action]}${job.version ? ` to version ${job.version}` : ""}${job.compensate ? " with compensation" : ""}${job.dryRun ? " (dry run)" : ""}`;
const filterOf = (query: string) => Object.fromEntries(new URLSearchParams(query));

const OUTCOMES = {
  succeeded: ["Succeeded", "Successes", "green"],
  skipped: ["Skipped", "Skipped", undefined],
  failed: ["Failed", "Failures", "red"],
  waiting: ["In a call", "In a call", "blue"],
  pending: ["Not reached", "Not reached", undefined],
} as const;
type Outcome = keyof typeof OUTCOMES;

/** A job that has reached its end is no success for that alone. */
function JobStatus({ job: { status, failed, total } }: { job: Job }) {
  if (status !== "completed" || !failed) return <Status is={status} />;
  return failed === total ? <Status is="failed" tone="red" /> : <Status is="partly failed" tone="amber" />;
}

function Progress({ job }: { job: Job }) {
  const part = (n: number, tone: string) =>
    n > 0 && <span className={tone} style={{ width: `${(100 * n) / job.total}%` }} />;
  return (
    <div
      className="bar track"
      role="progressbar"
      aria-label="Progress"
      aria-valuemin={0}
      aria-valuemax={job.total}
      aria-valuenow={done(job)}
    >
      {part(job.succeeded, "green")}
      {part(job.skipped, "grey")}
      {part(job.failed, "red")}
      {part(job.waiting, "blue")}
    </div>
  );
}

export function JobsPage() {
  return (
    <Page title="Jobs" about="A job gives one command to many instances, and survives restarts.">
      <Card>
        <PagedTable
          list={useList("/jobs", { limit: 50 }, { refetchInterval: 2000 })}
          id={({ id }) => id}
          href={({ id }) => to.job(id)}
          empty={
            <Empty title="No jobs yet">
              <Link href="/instances">Search for instances</Link>, then act on all the matches.
            </Empty>
          }
          columns={[
            {
              head: "Job",
              kind: "wide",
              cell: (job) => (
                <>
                  <Link href={to.job(job.id)}>{title(job)}</Link>
                  <small>{job.filter ? <FilterText filter={filterOf(job.filter)} /> : "Selected instances"}</small>
                </>
              ),
            },
            { head: "Status", cell: (job) => <JobStatus job={job} /> },
            { head: "Progress", cell: (job) => <Progress job={job} /> },
            { head: "Done", kind: "number", cell: (job) => `${count(done(job))} of ${count(job.total)}` },
            { head: "Failed", kind: "number", cell: (job) => <Count n={job.failed} alarming /> },
            { head: "By", cell: (job) => job.operator },
            { head: "Created", cell: (job) => <Ago at={job.createdAt} /> },
          ]}
        />
      </Card>
    </Page>
  );
}

/** It takes the dry run's filter again, or those of its selected instances that could move. */
function MigrateForReal({ job }: { job: Job }) {
  const movable = useAll("/jobs/{id}/instances", { id: job.id, outcome: "succeeded" }, { enabled: !job.filter }).data;
  const ids = job.filter ? undefined : movable?.map(({ instanceId }) => instanceId);
  const dryRun = { version: job.version ?? undefined, pairs: Object.entries(job.mapping) };
  return (
    <DialogButton
      look="primary"
      needs="operate"
      disabled={!job.filter && !ids}
      dialog={<BulkDialog filter={filterOf(job.filter ?? "")} ids={ids} first="migrate" dryRun={dryRun} />}
    >
      Migrate for real
    </DialogButton>
  );
}

/** The counts, each of which leads to its instances. */
function Counts({ job }: { job: Job }) {
  const shown = (Object.keys(OUTCOMES) as Outcome[]).filter((one, at) => at < 3 || job[one] > 0);
  return (
    <div className="figures">
      <Figure label="Instances" value={job.total} />
      {shown.map((outcome) => (
        <Figure
          key={outcome}
          label={outcome === "succeeded" && job.dryRun ? "Could move" : OUTCOMES[outcome][0]}
          value={job[outcome]}
          tone={OUTCOMES[outcome][2]}
          href={withQuery(to.job(job.id), { outcome })}
        />
      ))}
    </div>
  );
}

function Results({ job }: { job: Job }) {
  const [params] = useParams();
  const all: Outcome[] = ["failed", "waiting", "succeeded", "skipped", "pending"];
  const outcome = all.find((one) => one === params.outcome) ?? all.find((one) => job[one] > 0) ?? "succeeded";
  const isRunning = job.status === "running";
  const list = useList(
    "/jobs/{id}/instances",
    { id: job.id, outcome, limit: 50 },
    { refetchInterval: isRunning && 1000 },
  );
  return (
    <Card title={outcome === "succeeded" && job.dryRun ? "Could move" : OUTCOMES[outcome][1]}>
      <PagedTable
        list={list}
        id={(one) => one.instanceId}
        href={(one) => to.instance(one.instanceId)}
        empty={
          <Empty
            title={
              job[outcome] && !isRunning && !list.isFetching
                ? "An earlier release ran this job, and kept no list"
                : "None"
            }
          />
        }
        columns={[
          { head: "Instance", cell: (one) => <InstanceLink id={one.instanceId} /> },
          {
            head: outcome === "failed" || outcome === "skipped" ? "Cause" : "Notes",
            kind: "wide",
            cell: (one) => <span className="wraps">{one.detail}</span>,
          },
        ]}
      />
    </Card>
  );
}

export function JobPage({ id }: { id: string }) {
  const job = useApi("/jobs/{id}", { id });
  const isRunning = job.data?.status === "running";
  useApi("/jobs/{id}", { id }, { enabled: isRunning, refetchInterval: 500 });
  const cancel = (field: Fields) =>
    post("/jobs/{id}/cancel", { id }, { reason: field("reason") }).then(() => "The job is stopped");
  return (
    <Page
      title={job.data ? title(job.data) : "Job"}
      parent={["Jobs", "/jobs"]}
      badge={job.data && <JobStatus job={job.data} />}
      actions={
        isRunning ? (
          <DialogButton
            look="danger"
            needs="operate"
            dialog={
              <FormDialog title="Stop this job?" submit="Stop the job" run={cancel} destructive recorded>
                <p>What it has done stays done.</p>
              </FormDialog>
            }
          >
            Stop
          </DialogButton>
        ) : (
          job.data?.dryRun && job.data.succeeded > 0 && <MigrateForReal job={job.data} />
        )
      }
    >
      <Loaded from={job}>
        {(data) => (
          <>
            {data.dryRun && <Notice tone="blue">A dry run changes nothing.</Notice>}
            <Counts job={data} />
            <Card padded>
              <Progress job={data} />
              <Facts
                of={[
                  [
                    "Instances",
                    data.filter ? (
                      <Link href={`/instances?${data.filter}`}>
                        <FilterText filter={filterOf(data.filter)} />
                      </Link>
                    ) : (
                      "Selected one by one"
                    ),
                  ],
                  ["By", data.operator],
                  ["Reason", data.reason],
                  ["Created", <Moment at={data.createdAt} />],
                  [
                    "Paired by hand",
                    Object.entries(data.mapping)
                      .map((pair) => pair.join(" → "))
                      .join(", "),
                  ],
                  [data.status === "cancelled" ? "Stopped" : "Last progress", <Moment at={data.updatedAt} />],
                  ["Stopped by", data.stopped?.operator],
                  ["Stopped because", data.stopped?.reason],
                ]}
              />
            </Card>
            {data.notes.length > 0 && (
              <Card title="What changes besides the version">
                <Table
                  rows={data.notes}
                  id={(note) => note.text}
                  columns={[
                    { head: "Note", kind: "wide", cell: (note) => <span className="wraps">{note.text}</span> },
                    { head: "Concerns", kind: "number", cell: (note) => plural(note.instances, "instance") },
                  ]}
                />
              </Card>
            )}
            {/* The key has the list read once more when the job has ended. */}
            <Results key={data.status} job={data} />
          </>
        )}
      </Loaded>
    </Page>
  );
}
