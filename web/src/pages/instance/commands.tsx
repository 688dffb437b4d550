// An operator's commands to one instance. Each says what it will do, and asks why.
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { exchange, post, read, url, type Schema } from "../../api/client";
import { ACTIONS, isLive } from "../../format";
import { Loaded, Notice } from "../../ui/basics";
import { Check, ActionButton, FormDialog, DialogButton, type Fields } from "../../ui/dialogs";
import { Table } from "../../ui/Table";
import { Moment } from "../../ui/Time";
import { download } from "../../ui/Value";
import { mappingOf, MigrationFields, useTargets, type Target } from "../instances/Migration";
import { outcomeOf } from "./CommandOutcome";

const PLAIN = {
  retry: [
    "Retry the failed step?",
    "It runs again with the variables as they are now. A call keeps its idempotency key.",
  ],
  suspend: ["Suspend this instance?", "Its messages, timers and the results of its calls wait until it is resumed."],
  resume: ["Resume this instance?", "It takes the messages and timers that have been waiting."],
} as const;

export function Command({ id, action }: { id: string; action: keyof typeof PLAIN }) {
  const run = async (field: Fields) => {
    const instance = await post(`/instances/{id}/${action}`, { id }, { reason: field("reason") });
    if (action === "suspend") return `The instance is ${instance.status}`;
    return outcomeOf(
      instance,
      action === "retry" ? { did: "It was retried", isRepair: true } : { did: "It was resumed" },
    );
  };
  return (
    <FormDialog title={PLAIN[action][0]} submit={ACTIONS[action]} run={run} recorded>
      <p>{PLAIN[action][1]}</p>
    </FormDialog>
  );
}

/** It names the step, since someone else may have moved the instance on meanwhile. */
export function Skip({ id, fault }: { id: string; fault: Schema["Fault"] }) {
  const run = async (field: Fields) => {
    const instance = await post("/instances/{id}/skip", { id }, { activity: fault.activity, reason: field("reason") });
    return outcomeOf(instance, { did: "The step was skipped", isRepair: true });
  };
  return (
    <FormDialog
      title={`Skip ${fault.activity ?? "the failed step"}?`}
      submit={ACTIONS.skip}
      run={run}
      destructive
      recorded
    >
      <p>The instance goes on without it, and without any variable that it would have set. This cannot be undone.</p>
    </FormDialog>
  );
}

export function FireTimer({ id, activity, due }: { id: string; activity?: string | null; due: string }) {
  const run = async (field: Fields) => {
    const instance = await post("/instances/{id}/fire-timer", { id }, { activity, due, reason: field("reason") });
    return outcomeOf(instance, { did: "The timer was fired" });
  };
  return (
    <FormDialog title="Fire the timer now?" submit="Fire" run={run} recorded>
      <p>
        The instance goes on at {activity} as it would have at <Moment at={due} />.
      </p>
    </FormDialog>
  );
}

function Terminate({ id }: { id: string }) {
  const run = async (field: Fields) => {
    const compensate = !!field("compensate");
    const instance = await post("/instances/{id}/terminate", { id }, { compensate, reason: field("reason") });
    return compensate
      ? outcomeOf(instance, { did: "Compensation was started", terminates: true })
      : "The instance is terminated";
  };
  return (
    <FormDialog title="Terminate this instance?" submit="Terminate" run={run} destructive recorded>
      <p>It ends for good, and callers that wait for its reply get an error.</p>
      <Check name="compensate" label="First compensate what it has completed" />
    </FormDialog>
  );
}

function Migrate({
  instance: { id, process, version: from },
  versions,
}: {
  instance: Schema["Instance"];
  versions: number[];
}) {
  const [target, setTarget] = useState<Target>({ version: versions[0], pairs: [] });
  const request = { from, version: target.version ?? from, mapping: mappingOf(target) };
  const plan = useQuery({
    queryKey: ["plan", id, request],
    queryFn: async () => (await post("/instances/{id}/migrate", { id }, { ...request, dryRun: true })).plan,
    staleTime: "static",
    gcTime: 0,
  });
  const run = async (field: Fields) => {
    const moved = await post("/instances/{id}/migrate", { id }, { ...request, reason: field("reason") });
    return `The instance runs version ${moved.version}`;
  };
  return (
    <FormDialog
      title={`Migrate from version ${from}`}
      submit="Migrate"
      run={run}
      disabled={plan.data?.obstacles.length !== 0}
      recorded
      wide
    >
      <MigrationFields process={process} from={from} versions={versions} target={target} onChange={setTarget} />
      <h3>Plan, from a dry run</h3>
      <Loaded from={plan}>
        {({ activities, notes, obstacles }) => (
          <>
            {obstacles.map((text) => (
              <Notice key={text} tone="red">
                {text}
              </Notice>
            ))}
            {!obstacles.length && <Notice tone="green">It can move, with its timers, keys and calls in flight.</Notice>}
            {notes.map((text) => (
              <Notice key={text} tone="amber">
                {text}
              </Notice>
            ))}
            <Table
              rows={activities}
              id={(move) => move.fromId}
              columns={[
                { head: "Activity", cell: (move) => move.from },
                { head: "Becomes", cell: (move) => move.to },
                { head: "Matched by", cell: (move) => move.matchedBy },
              ]}
            />
          </>
        )}
      </Loaded>
    </FormDialog>
  );
}

export function Export({ id }: { id: string }) {
  const run = async () => {
    const reply = await exchange(url("/instances/{id}/scenario", { id }), { method: "GET" });
    if (!reply.response.ok) read(reply);
    download(reply.text, `${id}.test.xml`);
    return "Put the file beside the process, and run baton test";
  };
  return (
    <ActionButton action="Export as a test" run={run}>
      Export as a test
    </ActionButton>
  );
}

export function Commands({ instance }: { instance: Schema["Instance"] }) {
  const { id, status } = instance;
  const versions = useTargets(isLive(status) ? instance.process : undefined, instance.version) ?? [];
  return (
    isLive(status) && (
      <>
        {status === "running" && (
          <DialogButton needs="operate" dialog={<Command id={id} action="suspend" />}>
            Suspend
          </DialogButton>
        )}
        {status === "suspended" && (
          <DialogButton needs="operate" look="primary" dialog={<Command id={id} action="resume" />}>
            Resume
          </DialogButton>
        )}
        <DialogButton
          needs="operate"
          disabled={!versions.length}
          title={versions.length ? undefined : "There is no other version"}
          dialog={<Migrate instance={instance} versions={versions} />}
        >
          Migrate
        </DialogButton>
        <DialogButton needs="operate" look="danger" dialog={<Terminate id={id} />}>
          Terminate
        </DialogButton>
      </>
    )
  );
}
