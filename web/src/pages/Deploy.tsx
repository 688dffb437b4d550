// Deploying by dropping files, with each error under the line that it is about.
import { useMutation } from "@tanstack/react-query";
import { useState, type DragEvent } from "react";
import { ApiError, exchange, read, url, type Schema } from "../api/client";
import { refresh } from "../api/queries";
import { useRefusal } from "../api/session";
import { bytes, plural } from "../format";
import { Link, to } from "../router";
import { Button, Card, classes, Failure, Notice, Page } from "../ui/basics";
import { Code } from "../ui/Code";
import { Icon } from "../ui/Icon";
import { Table } from "../ui/Table";

/** By their paths in the deployment. */
type Files = Map<string, File>;

async function inFolder(entry: FileSystemEntry): Promise<[string, File][]> {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile)
    return [
      [entry.fullPath.slice(1), await new Promise((done, fail) => (entry as FileSystemFileEntry).file(done, fail))],
    ];
  const [reader, found] = [(entry as FileSystemDirectoryEntry).createReader(), [] as [string, File][]];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
    if (!batch.length) return found;
    found.push(...(await Promise.all(batch.map(inFolder))).flat());
  }
}

async function dropped({ items }: DataTransfer) {
  const each = [...items].map(async (item): Promise<[string, File][]> => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? inFolder(entry) : file ? [[file.name, file]] : [];
  });
  return (await Promise.all(each)).flat();
}

/** A file as it is now. The browser refuses to read one that has been saved again since it was chosen. */
async function copied([path, file]: [string, File]): Promise<[string, File]> {
  return [path, new File([await file.arrayBuffer()], file.name)];
}

async function deploy(files: Files) {
  const body = new FormData();
  files.forEach((file, path) => body.append("file", file, path));
  const response = await exchange(url("/deployments", {}), { method: "POST", body });
  const outcome = await read(response).then(
    (answer) => ({ ...(answer as Schema["Deployment"]), diagnostics: (answer as Schema["Deployment"]).warnings }),
    (error: unknown) => {
      if (error instanceof ApiError && error.problem.diagnostics)
        return { processes: undefined, diagnostics: error.problem.diagnostics };
      throw error;
    },
  );
  const paths = [...new Set(outcome.diagnostics.map(({ file }) => file))];
  const sources = await Promise.all(paths.map(async (path) => ({ path, text: await files.get(path)?.text() })));
  return { ...outcome, sources, isNew: response.status === 201 };
}

const Diagnostic = ({ severity, line, column, message, code }: Schema["Diagnostic"]) => (
  <Notice tone={severity === "error" ? "red" : "amber"}>
    {message}{" "}
    <span className="muted">
      ({code}, line {line}, column {column})
    </span>
  </Notice>
);

export function DeployPage() {
  const [files, setFiles] = useState<Files>(new Map());
  const [isOver, setOver] = useState(false);
  const refusal = useRefusal("administer");
  const deployment = useMutation({
    mutationFn: deploy,
    onSuccess: ({ processes }) => processes && setFiles(new Map()),
    onSettled: refresh,
  });
  const adding = useMutation({
    mutationFn: async (found: Promise<[string, File][]>) => Promise.all((await found).map(copied)),
    onSuccess: (more) => {
      deployment.reset();
      setFiles((before) => new Map([...before, ...more]));
    },
  });
  const hover = (event: DragEvent) => {
    event.preventDefault();
    setOver(event.type === "dragover");
    if (event.type === "drop") adding.mutate(dropped(event.dataTransfer));
  };
  const outcome = deployment.data;
  const errors = outcome?.diagnostics.filter(({ severity }) => severity === "error").length ?? 0;
  return (
    <Page
      title="Deploy"
      parent={["Processes", "/processes"]}
      about="All the files are deployed together, or none. Running instances keep their version."
    >
      {refusal && <Notice tone="amber">{refusal}</Notice>}
      <label className={classes("dropzone", isOver && "over")} onDragOver={hover} onDragLeave={hover} onDrop={hover}>
        <Icon name="upload" />
        <strong>Drop files, a folder or a zip here, or choose files</strong>
        <span className="muted">Processes in either language, with their WSDL, schemas and stylesheets</span>
        <input
          className="unseen"
          type="file"
          multiple
          onChange={({ target }) => {
            adding.mutate(Promise.resolve([...(target.files ?? [])].map((file) => [file.name, file])));
            target.value = "";
          }}
        />
      </label>
      {files.size > 0 && (
        <Card
          title={plural(files.size, "file")}
          actions={
            <Button
              look="primary"
              needs="administer"
              disabled={deployment.isPending}
              onClick={() => deployment.mutate(files)}
            >
              Deploy
            </Button>
          }
        >
          <Table
            rows={[...files]}
            id={([path]) => path}
            columns={[
              { head: "File", kind: "wide", cell: ([path]) => path },
              { head: "Size", kind: "number", cell: ([, file]) => bytes(file.size) },
              {
                head: "Actions",
                kind: "actions",
                cell: ([path]) => (
                  <Button
                    small
                    look="quiet"
                    icon="close"
                    aria-label={`Leave out ${path}`}
                    onClick={() => setFiles(new Map([...files].filter(([other]) => other !== path)))}
                  />
                ),
              },
            ]}
          />
        </Card>
      )}
      <Failure error={adding.error ?? deployment.error} />
      {outcome && !outcome.processes && (
        <Notice tone="red">
          Nothing was deployed, because of {plural(errors, "error")}. Drop a mended file to replace it.
        </Notice>
      )}
      {outcome?.processes && (
        <Notice tone="green">
          {outcome.isNew ? "Deployed: " : "Nothing has changed: "}
          {outcome.processes.map(({ name, version }, at) => (
            <span key={name}>
              {at > 0 && ", "}
              <Link href={to.process(name)}>
                {name} v{version}
              </Link>
            </span>
          ))}
        </Notice>
      )}
      {outcome?.sources.map(({ path, text }) => {
        const notes = outcome.diagnostics
          .filter(({ file }) => file === path)
          .map((one, at) => ({ line: one.line, note: <Diagnostic key={at} {...one} /> }));
        return (
          <Card key={path} title={path || "The deployment"} padded={text === undefined}>
            {text === undefined ? notes.map(({ note }) => note) : <Code text={text} notes={notes} />}
          </Card>
        );
      })}
    </Page>
  );
}
