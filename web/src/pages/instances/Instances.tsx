// Searching instances. The address's query is the API's filter, and also chooses the instances of a bulk job.
import { useState, type FormEvent } from "react";
import { useAll, useList } from "../../api/queries";
import { count, STATUSES } from "../../format";
import { Link, navigate, to, useParams } from "../../router";
import { Button, Card, DEMO, Empty, Page } from "../../ui/basics";
import { Input, DialogButton, Select } from "../../ui/dialogs";
import { PagedTable } from "../../ui/Table";
import { BulkDialog } from "./BulkDialog";
import { instanceColumns, WITH_KEYS } from "./columns";
import { asFields, filterIn, FURTHER, withEdits, type Values } from "./filter";
import { useActivityName, type Filter } from "./FilterText";

export function InstancesPage() {
  const given = filterIn(useParams()[0]);
  return (
    <Page title="Instances">
      <Filters given={given} />
      <Results key={JSON.stringify(given)} filter={given} />
    </Page>
  );
}

function Filters({ given }: { given: Values }) {
  const names = useAll("/processes", {}).data?.map(({ name }) => name) ?? [];
  const [isExpanded, setExpanded] = useState(FURTHER.some((name) => given[name]));
  // What is typed stands until the address changes, as with the back button.
  const address = JSON.stringify(given);
  const [draft, setDraft] = useState<{ address?: string; edits: Values }>({ edits: {} });
  // A field keeps what is typed as it is, since a year passes through 0002 and 0020 on its way.
  const edits = draft.address === address ? draft.edits : {};
  const activity = useActivityName(given);
  const values = { ...asFields(given, activity), ...edits };
  const show = (filter: Values) => {
    setDraft({ edits: {} });
    navigate(to.instances(filter));
  };
  const bound = (name: string) => ({
    name,
    value: values[name] ?? "",
    onChange: ({ target }: { target: { value: string } }) => {
      const next = { ...edits, [name]: target.value };
      if (target instanceof HTMLSelectElement) show(withEdits(given, next, activity));
      else setDraft({ address, edits: next });
    },
  });
  const time = (name: string) => ({
    ...bound(name),
    type: "datetime-local",
    step: 1,
    max: "9999-12-31T23:59:59",
  });
  const search = (event: FormEvent) => {
    event.preventDefault();
    show(withEdits(given, edits, activity));
  };
  const needsProcess = values.process ? {} : { disabled: true, placeholder: "Choose a process" };
  return (
    <form className="card filters" aria-label="Filters" onSubmit={search}>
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
          <Button look="quiet" onClick={() => show({})}>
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
