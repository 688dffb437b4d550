// Bulk jobs and their progress.
import { post, type Schema } from "../api/client";
import { useApi, useList } from "../api/queries";
import { ACTIONS, count } from "../format";
import { Link, to } from "../router";
import { Card, Empty, Facts, Figure, InstanceLink, Loaded, Notice, Page, Status, Tally } from "../ui/basics";
import { FormDialog, Opens, type Fields } from "../ui/dialogs";
import { PagedTable, Table } from "../ui/Table";
import { Ago, Moment } from "../ui/Time";

type Job = Schema["Job"];

const done = (job: Job) => job.succeeded + job.skipped + job.failed;
const title = (job: Job) =>
  `${ACTIONS[job.action]}${job.version ? ` to version ${job.version}` : ""}${job.compensate ? " with compensation" : ""}${job.dryRun ? " (dry run)" : ""}`;
const filterText = (filter: string) =>
  [...new URLSearchParams(filter)].map(([name, value]) => `${name} ${value}`).join(", ");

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
                  <small>{job.filter ? filterText(job.filter) : "Selected instances"}</small>
                </>
              ),
            },
            { head: "Status", cell: (job) => <Status is={job.status} /> },
            { head: "Progress", cell: (job) => <Progress job={job} /> },
            { head: "Done", kind: "number", cell: (job) => `${count(done(job))} of ${count(job.total)}` },
            { head: "Failed", kind: "number", cell: (job) => <Tally n={job.failed} alarming /> },
            { head: "By", cell: (job) => job.operator },
            { head: "Created", cell: (job) => <Ago at={job.createdAt} /> },
          ]}
        />
      </Card>
    </Page>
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
      badge={job.data && <Status is={job.data.status} />}
      actions={
        isRunning && (
          <Opens
            look="danger"
            needs="operate"
            dialog={
              <FormDialog title="Stop this job?" submit="Stop the job" run={cancel} destructive recorded>
                <p>What it has done stays done.</p>
              </FormDialog>
            }
          >
            Stop
          </Opens>
        )
      }
    >
      <Loaded from={job}>
        {(data) => (
          <>
            {data.dryRun && <Notice tone="blue">A dry run changes nothing. Those that succeeded could move.</Notice>}
            <div className="figures">
              <Figure label="Instances" value={data.total} />
              <Figure label="Succeeded" value={data.succeeded} tone="green" />
              <Figure label="Skipped" value={data.skipped} />
              <Figure label="Failed" value={data.failed} tone="red" />
            </div>
            <Card padded>
              <Progress job={data} />
              <Facts
                of={[
                  [
                    "Instances",
                    data.filter ? (
                      <Link href={`/instances?${data.filter}`}>{filterText(data.filter)}</Link>
                    ) : (
                      "Selected one by one"
                    ),
                  ],
                  ["By", data.operator],
                  ["Reason", data.reason],
                  ["Created", <Moment at={data.createdAt} />],
                  ["Last progress", <Moment at={data.updatedAt} />],
                ]}
              />
            </Card>
            {data.failures.length > 0 && (
              <Card
                title={data.failed > data.failures.length ? `The first ${data.failures.length} failures` : "Failures"}
              >
                <Table
                  rows={data.failures}
                  id={(one) => one.instanceId}
                  columns={[
                    { head: "Instance", cell: (one) => <InstanceLink id={one.instanceId} /> },
                    { head: "Cause", kind: "wide", cell: (one) => <span className="wraps">{one.detail}</span> },
                  ]}
                />
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
