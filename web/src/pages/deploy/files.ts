// The files that are to be deployed: reading what was dropped, and the place that each file takes among the others.
import { read, url, type Schema } from "../../api/client";

export interface DeployFile {
  path: string;
  file: File;
  /** The name of the zip that it came in. */
  zip?: string;
  /** It came by itself, so its folder is not known. */
  isLoose?: boolean;
  /** The file whose place it has taken. */
  replaced?: DeployFile;
}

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
    if (!batch.length) return found;
    found.push(...(await Promise.all(batch.map(inFolder))).flat());
  }
}

export async function dropped({ items }: DataTransfer) {
  const each = [...items].map(async (item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? inFolder(entry) : file ? [loose(file)] : [];
  });
  return (await Promise.all(each)).flat();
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
  const response = await fetch(url("/deployments/unpack", {}), { method: "POST", body: form(files) });
  return ((await read(response)) as Schema["UnpackedFiles"]).items;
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

const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export const namesakes = (files: DeployFile[], one: DeployFile) =>
  files.filter((other) => other !== one && nameOf(other.path) === nameOf(one.path));

export const replace = (files: DeployFile[], old: DeployFile, by: DeployFile) =>
  files
    .filter((one) => one !== by)
    .map((one) => (one === old ? { ...by, path: old.path, zip: old.zip, isLoose: false, replaced: old } : one));

/** Adds files that belong together, in a folder of their own if any of their paths is taken. */
function beside(files: DeployFile[], group: DeployFile[], folder: string) {
  const taken = new Set(files.map(({ path }) => path));
  for (let n = 0; ; n++) {
    const prefix = n === 0 ? "" : n === 1 ? `${folder}/` : `${folder}-${n}/`;
    if (group.every(({ path }) => !taken.has(prefix + path)))
      return [...files, ...group.map((one) => ({ ...one, path: prefix + one.path }))];
  }
}

/** Undoes a replacement, and keeps the newer file too. */
export function keepBoth(files: DeployFile[], one: DeployFile) {
  const restored = files.map((other) => (other === one ? (one.replaced ?? one) : other));
  return beside(restored, [{ path: nameOf(one.path), file: one.file, isLoose: true }], "other");
}

/**
 * A zip that comes again replaces its earlier files, and a file from a folder the one at its path. A loose file
 * replaces its namesake if there is just one. No file replaces another that came with it.
 */
export function merge(before: DeployFile[], groups: DeployFile[][]) {
  const zips = new Set(groups.map((group) => group[0]?.zip));
  let files = before.filter(({ zip }) => !zip || !zips.has(zip));
  const earlier = new Set(files);
  for (const group of groups) {
    const [one] = group;
    if (!one) continue;
    const sameName = one.isLoose ? namesakes(files, one) : files.filter(({ path }) => path === one.path);
    const [old, second] = sameName;
    if (one.zip) files = beside(files, group, nameOf(one.zip).replace(/\.\w+$/, ""));
    else if (old && !second && earlier.has(old)) files = replace(files, old, one);
    else files = beside(files, group, "other");
  }
  return files;
}
