// Settings: the values that expressions read as `$settings`, which change without a deployment.
import { get, put, remove, type Schema } from "../api/client";
import { pretty, typed } from "../api/json";
import { useAll } from "../api/queries";
import { API, Card, Empty, Facts, Loaded, Page } from "../ui/basics";
import { Dialog, FormDialog, Input, DialogButton, TextArea, type Fields } from "../ui/dialogs";
import { useEdit } from "../ui/edit";
import { NameFilter, useNameFilter } from "../ui/NameFilter";
import { Table } from "../ui/Table";
import { Ago, Moment } from "../ui/Time";
import { oneLine, Value } from "../ui/Value";

type Setting = Schema["Setting"];

const reread = (name: string) => () => get("/settings/{name}", { name });

const whole = ({ value, updatedAt, operator, reason }: Setting) => (
  <>
    <Value value={value} />
    <Facts
      of={[
        ["Changed", <Moment at={updatedAt} />],
        ["By", operator],
        ["Reason", reason],
      ]}
    />
  </>
);

function Edit({ setting }: { setting?: Setting }) {
  const save = useEdit(setting, whole);
  const run = async (field: Fields) => {
    const [name, value] = [setting?.name ?? field("name").trim(), typed("The value", field("value"))];
    const write = (etag: string | null, seen?: Setting) =>
      put("/settings/{name}", { name, reason: field("reason") }, value, seen?.name === name ? etag : null);
    await save(write, reread(name));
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

function Delete({ setting }: { setting: Setting }) {
  const [{ name }, save] = [setting, useEdit(setting, whole)];
  const run = async (field: Fields) => {
    await save((etag) => remove("/settings/{name}", { name, reason: field("reason") }, undefined, etag), reread(name));
    return `${name} is deleted`;
  };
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
          <DialogButton look="primary" icon="plus" needs="operate" dialog={<Edit />}>
            New setting
          </DialogButton>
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
                { head: "Value", kind: "wide", cell: ({ value }) => <code className="spaced">{oneLine(value)}</code> },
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
                      <DialogButton
                        small
                        look="quiet"
                        dialog={
                          <Dialog title={setting.name} wide>
                            <div className="dialog-body">{whole(setting)}</div>
                          </Dialog>
                        }
                      >
                        View
                      </DialogButton>
                      <DialogButton small needs="operate" dialog={<Edit setting={setting} />}>
                        Change
                      </DialogButton>
                      <DialogButton small look="danger" needs="operate" dialog={<Delete setting={setting} />}>
                        Delete
                      </DialogButton>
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
