// One process: where its instances stand, its figures, its source and its versions.
import type { Schema } from "../../api/client";
import { useAll, useApi, useStructure } from "../../api/queries";
import { count, liveCount } from "../../format";
import { Link, navigate, to, useParams } from "../../router";
import {
  Button,
  Card,
  ErrorNotice,
  Loaded,
  Notice,
  Page,
  Status,
  Tabs,
  useChoice,
  WindowChoice,
} from "../../ui/basics";
import { Code } from "../../ui/Code";
import { DialogButton } from "../../ui/dialogs";
import { SendDialog, targets } from "../../ui/SendDialog";
import { Ago } from "../../ui/Time";
import { Incidents } from "../Incidents";
import { RunNow } from "../Schedules";
import { Throughput } from "../Throughput";
import { Activities } from "./Activities";
import { Versions } from "./Versions";

const TABS = { diagram: "Diagram", statistics: "Statistics", source: "Source", versions: "Versions" };

export function ProcessPage({ name }: { name: string }) {
  const { data, error } = useApi("/processes/{name}", { name });
  const [params, change] = useParams();
  const tab = useChoice("tab", TABS);
  const versions = useAll("/processes/{name}/versions", { name }, { enabled: (data?.version ?? 0) > 1 }).data ?? [];
  const version = Number(params.version) || data?.version;
  const older = versions
    .map((one) => ({ ...one, live: liveCount(one.counts) }))
    .filter((one) => one.live > 0 && one.version !== data?.version);
  return (
    <Page
      title={name}
      parent={["Processes", "/processes"]}
      badge={data?.retired && <Status is="retired" />}
      about={
        data && (
          <>
            <span>{data.language === "bpel" ? "WS-BPEL" : "Compact language"}</span>
            {data.dialect && <span>Dialect {data.dialect}</span>}
            <span>
              Version {data.version} deployed <Ago at={data.deployedAt} />
            </span>
            {version && <UsedLibraries name={name} version={version} />}
            <Link href={to.instances({ process: name })}>Instances</Link>
            <Link href={to.unmatched({ process: name })}>Unmatched messages</Link>
          </>
        )
      }
      actions={
        data && (
          <>
            <Button icon="upload" needs="deploy" onClick={() => navigate("/deploy")}>
              Deploy
            </Button>
            <SendActions process={data} />
          </>
        )
      }
    >
      <ErrorNotice error={error} />
      {data?.retired && <Notice tone="amber">The newest version is retired, so no instances start.</Notice>}
      {version === data?.version && older.length > 0 && (
        <Notice tone="blue">
          Older versions still have live instances:{" "}
          {older.map(({ version, live }, at) => (
            <span key={version}>
              {at > 0 && ", "}
              <Link href={to.process(name, { version })}>
                {count(live)} on version {version}
              </Link>
            </span>
          ))}
          .
        </Notice>
      )}
      {data && version && (
        <>
          <div className="tab-bar">
            <Tabs name="tab" label="Views" options={TABS} />
            {versions.length > 1 && (tab === "diagram" || tab === "source") && (
              <select
                aria-label="Version"
                value={version}
                onChange={(event) => change({ version: event.target.value, activity: null, file: null, line: null })}
              >
                {versions.map((one) => (
                  <option key={one.version} value={one.version}>
                    Version {one.version}
                  </option>
                ))}
              </select>
            )}
            {(tab === "diagram" || tab === "statistics") && <WindowChoice />}
          </div>
          {tab === "diagram" && (
            <Activities
              key={version}
              name={name}
              version={version}
              counts={versions.find((one) => one.version === version)?.counts ?? data.counts}
            />
          )}
          {tab === "statistics" && (
            <>
              <Throughput process={name} />
              <Incidents process={name} />
            </>
          )}
          {tab === "source" && <Source name={name} version={version} />}
          {tab === "versions" && <Versions name={name} />}
        </>
      )}
    </Page>
  );
}

function UsedLibraries({ name, version }: { name: string; version: number }) {
  return useStructure(name, version).data?.libraries.map((used) => (
    <Link key={used.name} href={to.library(used.name, { tab: "files", version: used.version })}>
      Library {used.name} v{used.version}
    </Link>
  ));
}

/** A message to any of its operations or to a queue or topic that it takes from, and a tick of each of its schedules. */
function SendActions({ process: { name, version, operations } }: { process: Schema["Process"] }) {
  const [map, structure] = [useApi("/connectivity", { window: "1m" }), useStructure(name, version)];
  const schedules = useAll("/schedules", {}).data?.filter((one) => one.process === name && one.declared) ?? [];
  const sources = map.data?.routes.filter((route) => route.to === `process:${name}`).map((route) => route.from) ?? [];
  const destinations =
    map.data?.nodes.flatMap(({ id, kind, name }) =>
      sources.includes(id) && (kind === "queue" || kind === "topic") && !/[*>]/.test(name) ? [targets[kind](name)] : [],
    ) ?? [];
  const keys = new Set(
    structure.data?.nodes
      .flatMap((node) => node.details)
      .filter((one) => one.name === "Key")
      .map((one) => one.value),
  );
  const callable = operations.filter((one) => !schedules.some(({ operation }) => operation === one.name));
  const choices = [...callable.map((one) => targets.operation(name, one.name)), ...destinations];
  const hint = keys.size ? `Keys are read from ${[...keys].join("; ")}` : undefined;
  return (
    <>
      {schedules.map((one) => (
        <DialogButton
          key={one.name}
          look={choices.length ? undefined : "primary"}
          icon="clock"
          needs="operate"
          dialog={<RunNow schedule={one} />}
        >
          {schedules.length > 1 ? `Run ${one.name} now` : "Run now"}
        </DialogButton>
      ))}
      {choices.length > 0 && (
        <DialogButton
          look="primary"
          icon="send"
          needs="send"
          disabled={map.isPending || structure.isPending}
          dialog={<SendDialog to={choices} hint={hint} receiver={{ name, version }} />}
        >
          Send a message
        </DialogButton>
      )}
    </>
  );
}

function Source({ name, version }: { name: string; version: number }) {
  const [params, change] = useParams();
  const structure = useStructure(name, version);
  const path = params.file ?? structure.data?.file ?? "";
  const file = useApi(
    "/processes/{name}/versions/{version}/files/{path}",
    { name, version: String(version), path },
    { enabled: !!path },
  );
  return (
    <Loaded from={structure}>
      {({ files }) => (
        <Card
          title={path}
          actions={
            files.length > 1 && (
              <select
                aria-label="File"
                value={path}
                onChange={(event) => change({ file: event.target.value, line: null })}
              >
                {files.map((one) => (
                  <option key={one}>{one}</option>
                ))}
              </select>
            )
          }
        >
          <Loaded from={file}>{({ text }) => <Code text={text} marked={Number(params.line) || undefined} />}</Loaded>
        </Card>
      )}
    </Loaded>
  );
}
