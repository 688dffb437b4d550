// Gives one command to many instances, as a job, and goes to that job's progress.
import { useState } from "react";
import { post, type Schema } from "../../api/client";
import { typed } from "../../api/json";
import { useApi } from "../../api/queries";
import { ACTIONS, plural } from "../../format";
import { navigate, to } from "../../router";
import { Facts, Notice } from "../../ui/basics";
import { Check, FormDialog, Input, Select, TextArea, type Fields } from "../../ui/dialogs";
import type { Filter } from "./Instances";
import { mappingOf, MigrationFields, useTargets, type Target } from "./Migration";

type Action = Schema["JobAction"];
const FITS: Partial<Record<Action, string>> = {
  retry: "have an incident",
  skip: "have an incident",
  suspend: "are running",
  fireTimer: "are running",
  resume: "are suspended",
};

export function BulkDialog({ filter, ids, first }: { filter: Filter; ids?: string[]; first: Action }) {
  const [action, setAction] = useState(first);
  const [isDry, setDry] = useState(true);
  const from = Number(filter.version) || undefined;
  const versions = useTargets(filter.process, from) ?? [];
  const [chosen, setTarget] = useState<Target>({ pairs: [] });
  const target = { ...chosen, version: chosen.version ?? versions[0] };
  const matches = useApi("/instances", { ...filter, limit: 200 }, { enabled: !ids }).data;
  const size = ids
    ? plural(ids.length, "instance")
    : matches && `${matches.next ? "At least " : ""}${plural(matches.items.length, "instance")}`;

  const further = (field: Fields): Partial<Schema["JobRequest"]> => {
    if (action === "terminate") return { compensate: !!field("compensate") };
    if (action === "fireTimer") return { activity: field("activity") || undefined };
    if (action === "setVariables")
      return { variables: typed("The variables", field("variables")) as Record<string, unknown> };
    return action === "migrate" ? { version: target.version, mapping: mappingOf(target), dryRun: isDry } : {};
  };
  const run = async (field: Fields) => {
    const job = await post("/jobs", ids ? {} : filter, { action, ids, reason: field("reason"), ...further(field) });
    navigate(to.job(job.id));
    return `The job has ${plural(job.total, "instance")}`;
  };
  const cannotMigrate = action === "migrate" && (!target.version || !!ids);
  return (
    <FormDialog
      title="Act on many instances"
      submit={
        action === "migrate" && isDry
          ? "Start the dry run"
          : `${ACTIONS[action]}${action === "fireTimer" || action === "setVariables" ? "" : " them"}`
      }
      run={run}
      destructive={action === "terminate" || action === "skip"}
      disabled={cannotMigrate}
      recorded
    >
      <Facts
        of={[
          [ids ? "Selected" : "Matching now", size ?? "…"],
          ...Object.entries(ids ? {} : filter).map(([name, value]): [string, string | undefined] => [
            name,
            value?.toString(),
          ]),
        ]}
      />
      <Select
        label="Action"
        value={action}
        options={Object.entries(ACTIONS)}
        onChange={(event) => setAction(event.target.value as Action)}
        hint={`It applies to those that ${FITS[action] ?? "have not ended"}.`}
      />
      {action === "terminate" && <Check name="compensate" label="First compensate what each has completed" />}
      {action === "fireTimer" && (
        <Input
          name="activity"
          label="Timer's activity"
          hint="If blank, that of the filter, or else each instance's earliest timer."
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
      {cannotMigrate && (
        <Notice tone="amber">
          {ids || !filter.process
            ? "A migration takes all the matches of a filter that names a process."
            : "There is no other version to migrate to."}
        </Notice>
      )}
      {action === "migrate" && !cannotMigrate && filter.process && (
        <>
          <MigrationFields
            process={filter.process}
            from={from}
            versions={versions}
            target={target}
            onChange={setTarget}
          />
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
