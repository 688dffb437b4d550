// Reading the files, folders and zips that are dropped to be deployed.
import { exchange, read, url, type Schema } from "../../api/client";
import type { DeployFile } from "./merge";

const loose = (file: File): DeployFile => ({ path: file.name, file, isLoose: true });
export const picked = (files: FileList | null) => [...(files ?? [])].map(loose);

async function inFolder(entry: FileSystemEntry): Promise<DeployFile[]> {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) {
    const file = await new Promise<File>((done, fail) => (entry as FileSystemFileEntry).file(done, fail));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const [reader, found] = [(entry as FileSystemDirectoryEntry).createReader(), [] as DeployFile[]];
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
    if (!batch.length) return found.sort((one, other) => one.path.localeCompare(other.path));
    found.push(...(await Promise.all(batch.map(inFolder))).flat());
  }
}

export async function dropped({ items }: DataTransfer) {
  const each = [...items].map(async (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? inFolder(entry) : file ? [loose(file)] : [];
  });
  const found = (await Promise.all(each)).flat();
  if (!found.length)
    throw new Error("There is no file in what was dropped. A name that begins with a dot is left out.");
  return found;
}

export function form(files: DeployFile[]) {
  const body = new FormData();
  for (const { path, file } of files) body.append("file", file, path);
  return body;
}

/** The server opens zips and decodes text, so that both are read exactly as a deployment reads them. */
export async function unpack(files: DeployFile[]) {
  if (!files.length) return [];
  // It changes nothing, so it has no idempotency key, under which the server would keep the whole answer.
  const reply = await exchange(url("/deployments/unpack", {}), { method: "POST", body: form(files) }, false);
  return (read(reply) as Schema["UnpackedFiles"]).items;
}

/** A zip's files, or else the file as it is now: the browser refuses to read one that has been saved again since. */
export async function opened(one: DeployFile): Promise<DeployFile[]> {
  const content = await one.file.arrayBuffer();
  const copy = { ...one, file: new File([content], one.file.name) };
  if (!/\.(zip|jar)$/i.test(one.path)) return [copy];
  return (await unpack([copy])).map(({ path, base64 }) => {
    const content = Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));
    return { path, zip: one.path, file: new File([content], path) };
  });
}
