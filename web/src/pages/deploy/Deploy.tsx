// Deploying by dropping files, with each error under the line that it is about.
import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { ApiError, exchange, keys, read, url, type Schema } from "../../api/client";
import { refresh } from "../../api/queries";
import { useRefusal } from "../../api/session";
import { bytes, plural } from "../../format";
import { Link, to } from "../../router";
import { ONCE, useAction } from "../../ui/action";
import { Button, Card, classes, ErrorNotice, Notice, Page } from "../../ui/basics";
import { Code } from "../../ui/Code";
import { Icon } from "../../ui/Icon";
import { dismiss, report } from "../../ui/reports";
import { Revealed } from "../../ui/Revealed";
import { ServerText } from "../../ui/ServerText";
import { Table } from "../../ui/Table";
import { dropped, form, opened, picked, unpack } from "./files";
import { keepBoth, merge, namesakes, replace, type DeployFile } from "./merge";

async function deploy(files: DeployFile[]) {
  const outcome = await exchange(url("/deployments", { include: "changed" }), { method: "POST", body: form(files) })
    .then(read)
    .then(
      (answer) => ({ ...(answer as Schema["Deployment"]), diagnostics: (answer as Schema["Deployment"]).warnings }),
      (error: unknown) => {
        if (error instanceof ApiError && error.problem.diagnostics)
          return { processes: undefined, diagnostics: error.problem.diagnostics };
        throw error;
      },
    );
  const paths = new Set(outcome.diagnostics.map(({ file }) => file));
  // The outcome stands, with or without the lines to show it at.
  const texts = await unpack(files.filter(({ path }) => paths.has(path))).catch(() => []);
  const sources = [...paths].map((path) => ({ path, text: texts.find((one) => one.path === path)?.text }));
  return { ...outcome, sources };
}

const Diagnostic = ({ severity, line, column, message, code }: Schema["Diagnostic"]) => (
  <Notice tone={severity === "error" ? "red" : "amber"}>
    <ServerText text={message} />{" "}
    <span className="muted">
      ({code}, line {line}, column {column})
    </span>
  </Notice>
);

function Processes({ of, changed }: { of: Schema["DeployedProcess"][]; changed: boolean }) {
  const listed = of.filter((one) => one.changed === changed);
  const title = changed ? "Deployed" : listed.length === of.length ? "Nothing has changed" : "Unchanged";
  return (
    listed.length > 0 && (
      <Notice tone={changed ? "green" : "grey"}>
        {title}:{" "}
        {listed.map(({ name, version }, at) => (
          <span key={name}>
            {at > 0 && ", "}
            <Link href={to.process(name)}>
              {name} v{version}
            </Link>
          </span>
        ))}
      </Notice>
    )
  );
}

function Outcome({ processes, diagnostics, sources }: Awaited<ReturnType<typeof deploy>>) {
  const errors = diagnostics.filter(({ severity }) => severity === "error").length;
  return (
    <>
      {processes ? (
        <>
          <Processes of={processes} changed />
          <Processes of={processes} changed={false} />
        </>
      ) : (
        <Notice tone="red">
          Nothing was deployed, because of {plural(errors, "error")}. Drop a corrected file to replace it.
        </Notice>
      )}
      {sources.map(({ path, text }) => {
        const notes = diagnostics
          .filter(({ file }) => file === path)
          .map((one, at) => ({ line: one.line, note: <Diagnostic key={at} {...one} /> }));
        return (
          <Card key={path} title={path || "The deployment"} padded={text === undefined}>
            {text === undefined ? notes.map(({ note }) => note) : <Code text={text} notes={notes} />}
          </Card>
        );
      })}
    </>
  );
}

/** Its path, and the choice between replacing a file of its name and standing beside it. */
function FilePath({
  one,
  files,
  change,
}: {
  one: DeployFile;
  files: DeployFile[];
  change: (files: DeployFile[]) => void;
}) {
  const sameName = one.isLoose ? namesakes(files, one) : [];
  return (
    <div className="row">
      {one.path}
      {one.replaced && (
        <>
          <span className="pill blue">replaced</span>
          <Button small onClick={() => change(keepBoth(files, one))}>
            Keep both
          </Button>
        </>
      )}
      {sameName.length > 0 && (
        <select
          aria-label={`What ${one.path} replaces`}
          value=""
          onChange={({ target }) => {
            const old = sameName.find(({ path }) => path === target.value);
            if (old) change(replace(files, old, one));
          }}
        >
          <option value="">Replaces nothing</option>
          {sameName.map(({ path }) => (
            <option key={path} value={path}>
              Replaces {path}
            </option>
          ))}
        </select>
      )}
    </div>
  );
}

/** Whether files are being dragged over the window. Dropped beside a target, they would replace the page. */
function useDrop(onDrop: (data: DataTransfer) => void) {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const types = ["dragover", "dragleave", "drop"] as const;
    const handle = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(event.type === "dragover");
      if (event.type === "drop") onDrop(event.dataTransfer);
    };
    types.forEach((type) => addEventListener(type, handle));
    return () => types.forEach((type) => removeEventListener(type, handle));
  }, [onDrop]);
  return isOver;
}

export function DeployPage() {
  const [files, setFiles] = useState<DeployFile[]>([]);
  const dropzone = useRef<HTMLLabelElement>(null);
  const refusal = useRefusal("deploy");
  const deployment = useAction(async (sent: DeployFile[]) => {
    dismiss("Deploy");
    const deploying = deploy(sent).finally(refresh);
    // The operator may have left the page by then.
    deploying.then(
      (outcome) => dropzone.current || report("Deploy", <Outcome {...outcome} />),
      (error: Error) => dropzone.current || report("Deploy", <ErrorNotice error={error} />),
    );
    const outcome = await deploying;
    if (outcome.processes) setFiles((now) => now.filter((one) => !sent.includes(one)));
    return outcome;
  });
  const adding = useMutation({
    mutationFn: async (found: Promise<DeployFile[]>) => Promise.all((await found).map(opened)),
    onSuccess: (groups) => {
      keys.beginAction();
      deployment.reset();
      setFiles((before) => merge(before, groups));
    },
  });
  const isOver = useDrop((data) => adding.mutate(dropped(data)));
  const error = adding.error ?? deployment.error;
  const start = () => {
    adding.reset();
    deployment.start(files);
  };
  return (
    <Page
      title="Deploy"
      parent={["Processes", "/processes"]}
      about="All the files are deployed together, or none. Running instances keep their version."
    >
      {refusal && <Notice tone="amber">{refusal}</Notice>}
      <label ref={dropzone} className={classes("dropzone", isOver && "over")}>
        <Icon name="upload" />
        <strong>Drop files, a folder or a zip here, or choose files</strong>
        <span className="muted">Processes in either language, with their WSDL, schemas and stylesheets</span>
        <input
          className="unseen"
          type="file"
          multiple
          onChange={({ target }) => {
            adding.mutate(Promise.resolve(picked(target.files)));
            target.value = "";
          }}
        />
      </label>
      {(error || deployment.result) && (
        <Revealed of={error ?? deployment.result}>
          <ErrorNotice error={error} />
          {deployment.result && <Outcome {...deployment.result} />}
        </Revealed>
      )}
      {files.length > 0 && (
        <Card
          title={plural(files.length, "file")}
          actions={
            <>
              <Button onClick={() => setFiles([])}>Clear</Button>
              <Button
                {...ONCE}
                look="primary"
                needs="deploy"
                disabled={adding.isPending}
                aria-busy={deployment.isPending}
                onClick={start}
              >
                Deploy
              </Button>
            </>
          }
        >
          <Table
            rows={files}
            id={({ path }) => path}
            columns={[
              { head: "File", kind: "wide", cell: (one) => <FilePath one={one} files={files} change={setFiles} /> },
              { head: "Size", kind: "number", cell: ({ file }) => bytes(file.size) },
              {
                head: "Actions",
                kind: "actions",
                cell: (one) => (
                  <Button
                    {...ONCE}
                    small
                    look="quiet"
                    icon="close"
                    aria-label={`Leave out ${one.path}`}
                    onClick={() => setFiles(files.filter((other) => other !== one))}
                  />
                ),
              },
            ]}
          />
        </Card>
      )}
    </Page>
  );
}
