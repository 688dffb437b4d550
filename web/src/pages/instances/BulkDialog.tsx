// Gives one command to many instances, as a job, and goes to that job's progress.
import { useState } from "react";
import { ApiError, post, type Schema } from "../../api/client";
import { typed } from "../../api/json";
import { useApi } from "../../api/queries";
import { ACTIONS, count, plural, sum } from "../../format";
import { to } from "../../router";
import { Facts, ErrorNotice, Notice } from "../../ui/basics";
import { Check, FormDialog, Select, TextArea, type Fields } from "../../ui/dialogs";
import { FilterText, type Filter } from "./FilterText";
import { mappingOf, MigrationFields, useTargets, type Target } from "./Migration";

type Action = Schema["JobAction"];
const FITS: Partial<Record<Action, string>> = {
  retry: "have an incident",
  skip: "have an incident",
  suspend: "are running",
  fireTimer: "are running and have a timer",
  resume: "are suspended",
  migrate: "have not ended and run another version",
};

interface Props {
  filter: Filter;
  ids?: string[];
  /** The action that it opens with, if that applies. */
  first: Action;
  /** The migration of a dry run, to do for real. */
  dryRun?: Target;
}

export function BulkDialog({ filter, ids, first, dryRun }: Props) {
  const counting = useApi("/jobs/preview", ids ? { ids: ids.join() } : filter);
  // It holds still, so that a request whose answer was lost is the same request when it is sent again.
  const [preview, setPreview] = useState<Schema["JobPreview"]>();
  if (!preview && counting.data && !counting.isFetching && !counting.error) setPreview(counting.data);
  const running = preview?.versions ?? [];
  const only = <T,>(all: T[]) => (new Set(all).size === 1 ? all[0] : undefined);
  const process = ids ? only(running.map((one) => one.process)) : filter.process;
  const from = only(running.map((one) => one.version));
  const versions = useTargets(process, from) ?? [];
  const [chosen, setTarget] = useState<Target>(dryRun ?? { pairs: [] });
  const target = { ...chosen, version: chosen.version ?? versions[0] };
  const [isDry, setDry] = useState(!dryRun);

  // A blank timer is that of the filter's activity, or else each instance's earliest.
  const timersOf = (found?: Schema["JobPreview"]) =>
    new Map([["", found?.actions.fireTimer ?? 0] as const, ...Object.entries(found?.timers ?? {})]);
  const [pickedTimer, setTimer] = useState<string>();
  const timers = [...timersOf(preview)].filter(([name, instances]) => instances > 0 || name === pickedTimer);
  const timer = pickedTimer ?? timers[0]?.[0] ?? "";
  const counted = (one: Action, found = preview) =>
    (one === "fireTimer" ? timersOf(found).get(timer) : found?.actions[one]) ?? 0;

  const touches = (one: Action) =>
    one === "migrate"
      ? sum(running.filter(({ version }) => target.version && version !== target.version).map((it) => it.instances))
      : counted(one);
  const offered = (Object.keys(ACTIONS) as Action[]).filter((one) => touches(one) > 0);
  // What the operator has come for or has chosen never turns into another action by itself.
  const [picked, setAction] = useState<Action | undefined>(first === "migrate" ? first : undefined);
  if (!picked && preview) setAction([first, "retry" as const, "resume" as const].find(touches) ?? first);
  const action = picked ?? first;
  const size = touches(action);

  const further = (field: Fields): Partial<Schema["JobRequest"]> => {
    if (action === "terminate") return { compensate: !!field("compensate") };
    if (action === "fireTimer") return { activity: timer || undefined };
    if (action === "setVariables")
      return { variables: typed("The variables", field("variables")) as Record<string, unknown> };
    return action === "migrate" ? { from, version: target.version, mapping: mappingOf(target), dryRun: isDry } : {};
  };
  const run = async (field: Fields) => {
    // A new count must not change which timer is meant.
    setTimer(timer);
    const shown = preview && { at: preview.at, count: counted(action) };
    const request = { action, ids, preview: shown, reason: field("reason"), ...further(field) };
    const job = await post("/jobs", ids ? {} : filter, request).catch(async (error: unknown) => {
      const fresh = error instanceof ApiError && error.problem.status === 409 && (await counting.refetch()).data;
      if (!fresh || !shown || counted(action, fresh) <= shown.count) throw error;
      setPreview(fresh);
      throw new Error("More instances match than were shown, so nothing was done. The number above is the new one.");
    });
    return { text: "The job has begun", href: to.job(job.id) };
  };
  const verb = action === "fireTimer" || action === "setVariables" ? `${ACTIONS[action]} of` : ACTIONS[action];
  return (
    <FormDialog
      title={dryRun ? "Migrate as in the dry run" : "Act on many instances"}
      submit={
        action === "migrate" && isDry
          ? "Start the dry run"
          : picked && size
            ? `${verb} ${plural(size, "instance")}`
            : ACTIONS[action]
      }
      run={run}
      destructive={action === "terminate" || action === "skip"}
      disabled={!picked || !size}
      recorded
    >
      <Facts
        of={[
          ids ? ["Selected", plural(ids.length, "instance")] : ["Filter", <FilterText filter={filter} />],
          ["It will touch", picked && preview ? plural(size, "instance") : !counting.error && "Counting…"],
        ]}
      />
      <ErrorNotice error={counting.error} />
      {picked && preview && !offered.length && (
        <Notice tone="amber">No action applies, as none of these instances is live.</Notice>
      )}
      {picked && offered.length > 0 && !dryRun && (
        <Select
          label="Action"
          value={action}
          options={[...new Set([...offered, action])].map((one) => [one, `${ACTIONS[one]} (${count(touches(one))})`])}
          onChange={(event) => setAction(event.target.value as Action)}
          hint={`It applies to those that ${FITS[action] ?? "have not ended"}.`}
        />
      )}
      {action === "terminate" && <Check name="compensate" label="First compensate what each has completed" />}
      {action === "fireTimer" && (
        <Select
          label="Timer"
          value={timer}
          options={timers.map(([name, instances]) => [
            name,
            `${name || (!ids && filter.activity ? "That of the filter's activity" : "Each instance's earliest")} (${count(instances)})`,
          ])}
          onChange={(event) => setTimer(event.target.value)}
        />
      )}
      {action === "setVariables" && (
        <TextArea
          name="variables"
          label="Variables"
          rows={4}
          defaultValue="{}"
          hint="A JSON object of names and their new values"
        />
      )}
      {action === "migrate" && process && target.version && (
        <>
          <MigrationFields process={process} from={from} versions={versions} target={target} onChange={setTarget} />
          <Check
            label="Dry run: only find out which instances could move"
            checked={isDry}
            onChange={(event) => setDry(event.target.checked)}
          />
        </>
      )}
    </FormDialog>
  );
}
