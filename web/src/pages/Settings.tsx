// Settings: the values that expressions read as `$settings`, which change without a deployment.
import { put, remove, type Schema } from "../api/client";
import { pretty, typed } from "../api/json";
import { useAll } from "../api/queries";
import { API, Card, Empty, Loaded, Page } from "../ui/basics";
import { FormDialog, Input, Opens, TextArea, type Fields } from "../ui/dialogs";
import { NameFilter, useNameFilter } from "../ui/NameFilter";
import { Table } from "../ui/Table";
import { Ago } from "../ui/Time";
import { oneLine } from "../ui/Value";

function Edit({ setting, taken = [] }: { setting?: Schema["Setting"]; taken?: string[] }) {
  const run = async (field: Fields) => {
    const name = setting?.name ?? field("name").trim();
    if (taken.includes(name)) throw new Error(`There is a setting named ${name} already. Change that one.`);
    await put("/settings/{name}", { name, reason: field("reason") }, typed("The value", field("value")));
    return `${name} is set`;
  };
  return (
    <FormDialog title={setting ? `Change ${setting.name}` : "New setting"} submit="Save" run={run} recorded>
      {!setting && <Input label="Name" name="name" required />}
      <TextArea
        label="Value"
        name="value"
        rows={6}
        required
        defaultValue={setting && pretty(setting.value)}
        hint="As JSON. Running instances read it from now on."
      />
    </FormDialog>
  );
}

function Delete({ name }: { name: string }) {
  const run = (field: Fields) =>
    remove("/settings/{name}", { name, reason: field("reason") }).then(() => `${name} is deleted`);
  return (
    <FormDialog title={`Delete ${name}?`} submit="Delete" run={run} destructive recorded>
      <p>Expressions then read it as null.</p>
    </FormDialog>
  );
}

export function SettingsPage() {
  const settings = useAll("/settings", {}, { refetchInterval: 5000 });
  const fits = useNameFilter();
  return (
    <Page
      title="Settings"
      about={
        <span>
          Values that processes read as <code>$settings</code>, and that change without a deployment.
        </span>
      }
      actions={
        <>
          <NameFilter />
          <Opens
            look="primary"
            icon="plus"
            needs="operate"
            dialog={<Edit taken={settings.data?.map(({ name }) => name)} />}
          >
            New setting
          </Opens>
        </>
      }
    >
      <Card>
        <Loaded from={settings}>
          {(all) => (
            <Table
              rows={all.filter(fits)}
              id={({ name }) => name}
              empty={
                all.length ? (
                  <Empty title="No setting has such a name" />
                ) : (
                  <Empty title="No settings yet" command={`curl -X PUT ${API}/settings/approvalLimit -d 500`} />
                )
              }
              columns={[
                { head: "Name", cell: ({ name }) => name },
                { head: "Value", kind: "wide", cell: ({ value }) => <code>{oneLine(value)}</code> },
                {
                  head: "Changed",
                  cell: ({ updatedAt, operator, reason }) => (
                    <>
                      <Ago at={updatedAt} />
                      {operator && ` by ${operator}`}
                      <small>{reason}</small>
                    </>
                  ),
                },
                {
                  head: "Actions",
                  kind: "actions",
                  cell: (setting) => (
                    <>
                      <Opens small needs="operate" dialog={<Edit setting={setting} />}>
                        Change
                      </Opens>
                      <Opens small look="danger" needs="operate" dialog={<Delete name={setting.name} />}>
                        Delete
                      </Opens>
                    </>
                  ),
                },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
