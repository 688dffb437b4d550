// Searching instances. The address's query is the API's filter, and also chooses the instances of a bulk job.
import { useState, type FormEvent } from "react";
import { useAll, useList } from "../../api/queries";
import { count, moment, STATUSES } from "../../format";
import { Link, navigate, to, useParams } from "../../router";
import { Button, Card, DEMO, Empty, Page } from "../../ui/basics";
import { fieldsOf, Input, DialogButton, Select } from "../../ui/dialogs";
import { PagedTable } from "../../ui/Table";
import { BulkDialog } from "./BulkDialog";
import { instanceColumns, WITH_KEYS } from "./columns";
import { useActivityName, type Filter } from "./filter";

const MAIN = ["key", "process", "status", "variable", "value"] as const;
const FURTHER = ["id", "version", "activity", "fault", "parent", "startedAfter", "startedBefore"] as const;

export function InstancesPage() {
  const [params] = useParams();
  const given = Object.fromEntries(
    [...MAIN, ...FURTHER].flatMap((name) => (params[name] ? [[name, params[name]]] : [])),
  );
  return (
    <Page title="Instances">
      <Filters given={given} />
      <Results key={JSON.stringify(given)} filter={given} />
    </Page>
  );
}

function Filters({ given }: { given: Partial<Record<string, string>> }) {
  const names = useAll("/processes", {}).data?.map(({ name }) => name) ?? [];
  const [isExpanded, setExpanded] = useState(FURTHER.some((name) => given[name]));
  // What is typed stands until the address changes, as with the back button.
  const address = JSON.stringify(given);
  const [draft, setDraft] = useState<{ address: string; values?: typeof given }>({ address });
  const isTime = (name: string) => name.startsWith("started");
  const activity = useActivityName(given);
  // A field keeps what is typed as it is, since a year passes through 0002 and 0020 on its way.
  const asTyped = ([name, value = ""]: [string, string?]) =>
    [name, isTime(name) ? moment(value).replace(" ", "T") : name === "activity" ? activity : value] as const;
  const values =
    draft.address === address && draft.values ? draft.values : Object.fromEntries(Object.entries(given).map(asTyped));
  const bound = (name: string) => ({
    name,
    value: values[name] ?? "",
    onChange: ({ target }: { target: { value: string } }) =>
      setDraft({ address, values: { ...values, [name]: target.value } }),
  });
  const time = (name: string) => ({
    ...bound(name),
    type: "datetime-local",
    step: 1,
    max: "9999-12-31T23:59:59",
  });
  const show = (path: string) => {
    setDraft({ address: "", values: {} });
    navigate(path);
  };
  const search = (event: FormEvent<HTMLFormElement>) => {
    const field = fieldsOf(event);
    const read = (name: string) => (isTime(name) && field(name) ? new Date(field(name)).toISOString() : field(name));
    const filter = Object.fromEntries([...MAIN, ...FURTHER].map((name) => [name, read(name)]));
    // Several activities may have one name, and the id says which was meant.
    if (filter.activity === activity && filter.process === given.process && filter.version === given.version)
      filter.activity = given.activity ?? "";
    show(to.instances(filter.process ? filter : { ...filter, version: null, activity: null }));
  };
  const atOnce = (event: FormEvent<HTMLFormElement>) => event.target instanceof HTMLSelectElement && search(event);
  const needsProcess = values.process ? {} : { disabled: true, placeholder: "Choose a process" };
  return (
    <form className="card filters" aria-label="Filters" onSubmit={search} onChange={atOnce}>
      <div className="fields">
        <Input label="Correlation key" placeholder="A-17" {...bound("key")} />
        <Select
          label="Process"
          options={[["", "Any"], ...new Set([...names, ...(given.process ? [given.process] : [])])]}
          {...bound("process")}
        />
        <Select label="Status" options={[["", "Any"], ...STATUSES]} {...bound("status")} />
        <Input label="Variable" placeholder="order.customer" {...bound("variable")} />
        <Input label="Value" placeholder="C-120" {...bound("value")} />
      </div>
      <div className="fields" hidden={!isExpanded}>
        <Input label="Activity" placeholder="Its name" {...bound("activity")} {...needsProcess} />
        <Input label="Version" type="number" min={1} {...bound("version")} {...needsProcess} />
        <Input label="Fault" {...bound("fault")} />
        <Input label="Started after" {...time("startedAfter")} />
        <Input label="Started before" {...time("startedBefore")} />
        <Input label="Instance id" {...bound("id")} />
        <Input label="Parent's id" {...bound("parent")} />
      </div>
      <div className="row">
        <Button type="submit" look="primary" icon="search">
          Search
        </Button>
        <Button look="quiet" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
          {isExpanded ? "Fewer filters" : "More filters"}
        </Button>
        {address !== "{}" && (
          <Button look="quiet" onClick={() => show("/instances")}>
            Clear
          </Button>
        )}
      </div>
    </form>
  );
}

function Results({ filter }: { filter: Filter }) {
  const list = useList("/instances", { ...filter, ...WITH_KEYS, limit: 50 });
  const [ids, setIds] = useState<string[]>([]);
  const isFiltered = Object.keys(filter).length > 0;
  const first = filter.status === "incident" ? "retry" : filter.status === "suspended" ? "resume" : "suspend";
  const toggle = (id: string) => setIds(ids.includes(id) ? ids.filter((other) => other !== id) : [...ids, id]);
  return (
    <Card
      title="Newest first"
      actions={
        <>
          {ids.length > 0 && (
            <Button small look="quiet" onClick={() => setIds([])}>
              Select none
            </Button>
          )}
          <DialogButton
            small
            needs="operate"
            disabled={!ids.length && !(isFiltered && list.data?.length)}
            title={isFiltered || ids.length ? undefined : "Filter or select instances first"}
            dialog={<BulkDialog filter={filter} ids={ids.length ? ids : undefined} first={first} />}
          >
            {ids.length ? `Act on ${count(ids.length)} selected` : "Act on all matches"}
          </DialogButton>
        </>
      }
    >
      <PagedTable
        list={list}
        id={({ id }) => id}
        href={({ id }) => to.instance(id)}
        empty={
          isFiltered ? (
            <Empty title="No instance matches">
              {filter.key && (
                <>
                  A message with this key may be among the{" "}
                  <Link href={to.unmatched({ key: filter.key })}>unmatched ones</Link>.
                </>
              )}
            </Empty>
          ) : (
            <Empty title="No instances yet" command={DEMO}>
              This sends the examples some traffic:
            </Empty>
          )
        }
        columns={[
          {
            head: "Selected",
            kind: "check",
            cell: ({ id }) => (
              <input
                type="checkbox"
                aria-label={`Select ${id}`}
                checked={ids.includes(id)}
                onChange={() => toggle(id)}
              />
            ),
          },
          ...Object.values(instanceColumns),
        ]}
      />
    </Card>
  );
}
