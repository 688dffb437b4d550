// A process's versions: retiring them, moving their instances on, and what changed between two.
import { post, type Schema } from "../../api/client";
import { useAll, useApi } from "../../api/queries";
import { liveCount } from "../../format";
import { Link, to, useParams } from "../../router";
import { Card, Loaded, Status } from "../../ui/basics";
import { FormDialog, DialogButton, type Fields } from "../../ui/dialogs";
import { Table } from "../../ui/Table";
import { Ago } from "../../ui/Time";
import { BulkDialog } from "../instances/BulkDialog";
import { countColumns } from "../Processes";
import { Difference } from "./Difference";

function Retire({ name, version, back }: { name: string; version: number; back: boolean }) {
  const run = async (field: Fields) => {
    await post(
      `/processes/{name}/versions/{version}/${back ? "reinstate" : "retire"}`,
      { name, version: String(version) },
      { reason: field("reason") },
    );
    return `Version ${version} is ${back ? "reinstated" : "retired"}`;
  };
  const verb = back ? "Reinstate" : "Retire";
  return (
    <FormDialog title={`${verb} version ${version} of ${name}?`} submit={verb} run={run} destructive={!back} recorded>
      <p>
        {back
          ? "Instances can be migrated to it again and, if it is the newest, start on it."
          : "It will start no instances, and none can be migrated to it. Its live ones go on. An older version does not take its place."}
      </p>
    </FormDialog>
  );
}

export function Versions({ name }: { name: string }) {
  const [params, change] = useParams();
  const retirements = useApi("/processes/{name}/retirements", { name }).data?.items ?? [];
  const retirement = (version: number) => retirements.find((one) => one.version === version);
  return (
    <Loaded from={useAll("/processes/{name}/versions", { name })}>
      {(versions) => {
        const [from, until] = [Number(params.from) || versions[1]?.version, Number(params.to) || versions[0]?.version];
        const choice = (label: string, parameter: string, value: number) => (
          <select aria-label={label} value={value} onChange={(event) => change({ [parameter]: event.target.value })}>
            {versions.map(({ version }) => (
              <option key={version} value={version}>
                Version {version}
              </option>
            ))}
          </select>
        );
        return (
          <>
            <Card>
              <Table
                rows={versions}
                id={({ version }) => version}
                columns={[
                  {
                    head: "Version",
                    kind: "wide",
                    cell: ({ version }) => {
                      const retired = retirement(version);
                      return (
                        <>
                          <Link href={to.process(name, { version })}>Version {version}</Link>{" "}
                          {retired && (
                            <>
                              <Status is="retired" />
                              <small>{[retired.operator, retired.reason].filter(Boolean).join(": ")}</small>
                            </>
                          )}
                        </>
                      );
                    },
                  },
                  ...countColumns<Schema["ProcessVersion"]>(({ version }) => ({ process: name, version })),
                  { head: "Deployed", cell: ({ deployedAt }) => <Ago at={deployedAt} /> },
                  {
                    head: "Actions",
                    kind: "actions",
                    cell: ({ version, counts }) => (
                      <>
                        {versions.length > 1 && liveCount(counts) > 0 && (
                          <DialogButton
                            small
                            needs="operate"
                            dialog={<BulkDialog filter={{ process: name, version }} first="migrate" />}
                          >
                            Migrate
                          </DialogButton>
                        )}
                        <DialogButton
                          small
                          needs="administer"
                          dialog={<Retire name={name} version={version} back={!!retirement(version)} />}
                        >
                          {retirement(version) ? "Reinstate" : "Retire"}
                        </DialogButton>
                      </>
                    ),
                  },
                ]}
              />
            </Card>
            {from && until && (
              <Card
                title="Changes"
                actions={
                  <>
                    {choice("From", "from", from)} to {choice("To", "to", until)}
                  </>
                }
              >
                <Difference name={name} from={from} to={until} />
              </Card>
            )}
          </>
        );
      }}
    </Loaded>
  );
}
