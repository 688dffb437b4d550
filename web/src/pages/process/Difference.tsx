// The lines that differ between two versions, file by file.
import { useQuery } from "@tanstack/react-query";
import { structuredPatch } from "diff";
import { apiQuery, queries, structureQuery } from "../../api/queries";
import { classes, Empty, Loaded } from "../../ui/basics";
import { linesOf, xml } from "../../ui/Code";

const MOST_LINES = 2000;
/** The process's own file is compared with its counterpart, whatever the two are called. */
const MAIN = "";

/** As seen from the folder of the process's own file, so that it does not matter which folders lie above both. */
function relative(path: string, file: string) {
  if (path.startsWith("library:")) return path;
  const [folders, steps] = [file.split("/").slice(0, -1), path.split("/")];
  const parting = folders.findIndex((folder, at) => folder !== steps[at]);
  const shared = parting < 0 ? folders.length : parting;
  return "../".repeat(folders.length - shared) + steps.slice(shared).join("/");
}

async function sources(name: string, version: number) {
  const { file, files } = await queries.fetchQuery(structureQuery(name, version));
  const read = async (path: string) => {
    const { text } = await queries.fetchQuery(
      apiQuery("/processes/{name}/versions/{version}/files/{path}", { name, version: String(version), path }),
    );
    return [path === file ? MAIN : relative(path, file), { path, text: `${linesOf(text).join("\n")}\n` }] as const;
  };
  return new Map(await Promise.all(files.map(read)));
}

async function compare(name: string, from: number, to: number) {
  const [old, now] = await Promise.all([sources(name, from), sources(name, to)]);
  const files = [...new Set([...now.keys(), ...old.keys()])].sort().map((key) => {
    const patch = structuredPatch("", "", old.get(key)?.text ?? "", now.get(key)?.text ?? "", "", "", {
      context: 3,
      maxEditLength: MOST_LINES,
    });
    return { path: (now.get(key) ?? old.get(key))?.path, hunks: patch?.hunks };
  });
  return files.filter(({ hunks }) => hunks?.length !== 0);
}

function Hunk({ oldStart, newStart, lines }: { oldStart: number; newStart: number; lines: string[] }) {
  let [old, now] = [oldStart, newStart];
  return lines.map((line, at) => (
    <div key={at} className={classes("code-line", line[0] === "+" && "added", line[0] === "-" && "removed")}>
      <span className="line-number">{line[0] !== "+" && old++}</span>
      <span className="line-number">{line[0] !== "-" && now++}</span>
      <code>
        {line[0]} {xml(line.slice(1))}
      </code>
    </div>
  ));
}

export function Difference({ name, from, to }: { name: string; from: number; to: number }) {
  const found = useQuery({ queryKey: ["difference", name, from, to], queryFn: () => compare(name, from, to) });
  return (
    <Loaded from={found}>
      {(files) =>
        !files.length ? (
          <Empty title="Their files are the same" />
        ) : (
          files.map(({ path, hunks }) => (
            <div key={path} className="code">
              <h3>{path}</h3>
              {hunks?.map((hunk, at) => (
                <div key={at} className={classes(at > 0 && "gap")}>
                  <Hunk {...hunk} />
                </div>
              )) ?? <Empty title="Too many lines differ to show them" />}
            </div>
          ))
        )
      }
    </Loaded>
  );
}
