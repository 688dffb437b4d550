// One library: who uses it, its files and its versions.
import { remove, type Schema } from "../../api/client";
import { useAll, useApi } from "../../api/queries";
import { bytes } from "../../format";
import { Link, to, useParams } from "../../router";
import { Card, Copy, Count, Empty, ErrorNotice, Loaded, Page, Tabs, useChoice } from "../../ui/basics";
import { Code } from "../../ui/Code";
import { DialogButton, FormDialog } from "../../ui/dialogs";
import { Table } from "../../ui/Table";
import { Ago } from "../../ui/Time";
import { POLLED, versionColumns } from "./Libraries";

const TABS = { users: "Users", files: "Files", versions: "Versions" };

function Delete({ name }: { name: string }) {
  const run = async () => {
    await remove("/libraries/{name}", { name });
    return { text: `${name} is deleted`, href: "/libraries" };
  };
  return (
    <FormDialog title={`Delete ${name}?`} submit="Delete" run={run} destructive>
      <p>All its versions go, and nothing can import from it any more. Old versions of processes keep their files.</p>
    </FormDialog>
  );
}

export function LibraryPage({ name }: { name: string }) {
  const { data, error } = useApi("/libraries/{name}", { name }, POLLED);
  const [params, change] = useParams();
  const tab = useChoice("tab", TABS);
  const versions = useAll("/libraries/{name}/versions", { name }, { ...POLLED, enabled: !!data });
  const version = Number(params.version) || data?.version;
  return (
    <Page
      title={name}
      parent={["Libraries", "/libraries"]}
      about={
        data && (
          <>
            <span>
              Version {data.version} deployed <Ago at={data.deployedAt} />
            </span>
            {data.users > 0 && <span>In use, so it cannot be deleted</span>}
          </>
        )
      }
      actions={
        data && (
          <DialogButton look="danger" needs="administer" disabled={data.users > 0} dialog={<Delete name={name} />}>
            Delete
          </DialogButton>
        )
      }
    >
      <ErrorNotice error={error} />
      {data && version && (
        <>
          <div className="tab-bar">
            <Tabs name="tab" label="Views" options={TABS} />
            {tab === "files" && versions.data && versions.data.length > 1 && (
              <select aria-label="Version" value={version} onChange={({ target }) => change({ version: target.value })}>
                {versions.data.map((one) => (
                  <option key={one.version} value={one.version}>
                    Version {one.version}
                  </option>
                ))}
              </select>
            )}
          </div>
          {tab === "users" && <Users library={data} />}
          {tab === "files" && <Files name={name} version={version} />}
          {tab === "versions" && (
            <Card>
              <Loaded from={versions}>
                {(all) => (
                  <Table
                    rows={all}
                    id={(one) => one.version}
                    columns={[
                      {
                        head: "Version",
                        kind: "wide",
                        cell: (one) => (
                          <Link href={to.library(name, { tab: "files", version: one.version })}>
                            Version {one.version}
                          </Link>
                        ),
                      },
                      ...versionColumns(),
                    ]}
                  />
                )}
              </Loaded>
            </Card>
          )}
        </>
      )}
    </Page>
  );
}

function Users({ library: { name, version: newest } }: { library: Schema["Library"] }) {
  const page = (user: Schema["LibraryUser"]) =>
    user.kind === "process" ? to.process(user.name, { version: user.version }) : to.library(user.name);
  return (
    <Card>
      <Loaded from={useApi("/libraries/{name}/users", { name }, POLLED)}>
        {({ items }) => (
          <Table
            rows={items}
            id={(user) => `${user.kind} ${user.name} ${user.version}`}
            href={page}
            empty={
              <Empty title="Nothing uses it">
                A process imports a file of it by a location that begins with <code>library:{name}/</code>.
              </Empty>
            }
            columns={[
              {
                head: "User",
                kind: "wide",
                cell: (user) => (
                  <>
                    <Link href={page(user)}>{user.name}</Link> <span className="muted">v{user.version}</span>
                  </>
                ),
              },
              { head: "Kind", cell: ({ kind }) => (kind === "process" ? "Process" : "Library") },
              {
                head: "Uses",
                cell: ({ libraryVersion: version }) =>
                  version ? (
                    <>
                      <Link href={to.library(name, { tab: "files", version })}>Version {version}</Link>{" "}
                      {version < newest && <span className="pill amber">older</span>}
                    </>
                  ) : (
                    "The newest"
                  ),
              },
              {
                head: "Live instances",
                kind: "number",
                cell: (user) => user.liveInstances != null && <Count n={user.liveInstances} />,
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Files({ name, version }: { name: string; version: number }) {
  const [{ file: path = "" }] = useParams();
  const address = { name, version: String(version) };
  const listing = useApi("/libraries/{name}/versions/{version}", address);
  const isThere = !!listing.data?.files.some((one) => one.path === path);
  const file = useApi("/libraries/{name}/versions/{version}/files/{path}", { ...address, path }, { enabled: isThere });
  const page = (file?: string) => to.library(name, { tab: "files", version, file });
  if (isThere)
    return (
      <Card
        title={path}
        actions={
          <>
            <Copy text={`library:${name}/${path}`} what="its location" />
            <Link href={page()}>All files</Link>
          </>
        }
      >
        <Loaded from={file}>{({ text }) => <Code text={text} />}</Loaded>
      </Card>
    );
  return (
    <Card>
      <Loaded from={listing}>
        {({ files }) => (
          <Table
            rows={files}
            id={(one) => one.path}
            href={(one) => page(one.path)}
            columns={[
              { head: "File", kind: "wide", cell: (one) => <Link href={page(one.path)}>{one.path}</Link> },
              { head: "Size", kind: "number", cell: (one) => bytes(one.bytes) },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
