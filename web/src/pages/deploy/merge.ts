// The path that each file of a deployment takes among the others, and which earlier file it replaces.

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
