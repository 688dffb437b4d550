// Choosing the version to migrate to, and the activities that need pairing by hand.
import { useQuery } from "@tanstack/react-query";
import { structureQuery, useAll, useApi } from "../../api/queries";
import { activityLabel } from "../../format";
import { Button } from "../../ui/basics";
import { Select } from "../../ui/dialogs";

export interface Target {
  version?: number;
  pairs: [from: string, to: string][];
}

export const mappingOf = ({ pairs }: Target) => Object.fromEntries(pairs.filter(([from, to]) => from && to));

/** The versions that instances can move to, newest first. */
export function useTargets(name: string | undefined, from?: number) {
  const [params, options] = [{ name: name ?? "" }, { enabled: !!name }];
  const versions = useAll("/processes/{name}/versions", params, options).data;
  const retired = useApi("/processes/{name}/retirements", params, options).data?.items.map(({ version }) => version);
  return (
    retired &&
    versions?.map(({ version }) => version).filter((version) => version !== from && !retired.includes(version))
  );
}

function useLabels(process: string, version?: number) {
  const nodes = useQuery({ ...structureQuery(process, version ?? 0), enabled: !!version }).data?.nodes ?? [];
  return [
    ...new Set(
      nodes
        .slice(1)
        .filter((node) => node.element)
        .map(activityLabel),
    ),
  ];
}

interface Props {
  process: string;
  from?: number;
  versions: number[];
  target: Target;
  onChange: (target: Target) => void;
}

export function MigrationFields({ process, from, versions, target, onChange }: Props) {
  const labels = [useLabels(process, from), useLabels(process, target.version)];
  const setPairs = (pairs: Target["pairs"]) => onChange({ ...target, pairs });
  return (
    <>
      <Select
        label="To version"
        value={target.version ?? ""}
        options={versions.map((one) => [String(one), `Version ${one}`])}
        onChange={(event) => onChange({ version: Number(event.target.value), pairs: [] })}
      />
      {target.pairs.map((pair, at) => (
        <div key={at} className="fields">
          {([0, 1] as const).map((side) => (
            <Select
              key={side}
              label={side ? "Becomes" : "Activity"}
              value={pair[side]}
              options={[["", "None"], ...new Set([...(labels[side] ?? []), pair[side]].filter(Boolean))]}
              onChange={({ target: { value } }) =>
                setPairs(target.pairs.with(at, side ? [pair[0], value] : [value, pair[1]]))
              }
            />
          ))}
        </div>
      ))}
      {from && (
        <div className="row">
          <Button small icon="plus" onClick={() => setPairs([...target.pairs, ["", ""]])}>
            Pair activities by hand
          </Button>
        </div>
      )}
    </>
  );
}
