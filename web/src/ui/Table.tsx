// Tables, and the button that reads more of a list.
import type { MouseEvent, ReactNode } from "react";
import { follow } from "../router";
import { Button, Empty, Loaded, type Reading } from "./basics";

export interface Column<T> {
  head: string;
  cell: (row: T) => ReactNode;
  /** `number` and `actions` are set to the right; `wide` takes the room that is left, and cuts its text there. */
  kind?: "number" | "wide" | "actions" | "check";
}

interface Props<T> {
  rows: T[];
  columns: (Column<T> | false)[];
  id: (row: T) => string | number;
  /** Where a click anywhere on the row leads. The keyboard needs a link in one of its cells as well. */
  href?: (row: T) => string;
  empty?: ReactNode;
}

export function Table<T>({ rows, columns, id, href, empty }: Props<T>) {
  if (!rows.length) return empty;
  const shown = columns.filter((column) => !!column);
  const open = (event: MouseEvent, row: T) => {
    const isPlain = !(event.target as Element).closest("a, button, input, .check") && !getSelection()?.toString();
    if (href && isPlain) follow(event, href(row));
  };
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {shown.map(({ head, kind }) => (
              <th key={head} className={kind} scope="col">
                {kind === "actions" || kind === "check" ? <span className="unseen">{head}</span> : head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={id(row)} className={href && "leads"} onClick={(event) => open(event, row)}>
              {shown.map(({ head, kind, cell }) => (
                <td key={head} className={kind} data-head={head}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export interface List<T> extends Reading<T[]> {
  hasNextPage: boolean;
  isFetchingNextPage: boolean;
  fetchNextPage: () => unknown;
}

export function More({ of }: { of: List<unknown> }) {
  if (!of.hasNextPage) return null;
  return (
    <div className="more">
      <Button small disabled={of.isFetchingNextPage} onClick={() => void of.fetchNextPage()}>
        {of.data?.length ? "Show more" : "Search further"}
      </Button>
    </div>
  );
}

export const NothingYet = () => <Empty title="Nothing so far">Only a part has been searched.</Empty>;

export function PagedTable<T>({ list, empty, ...table }: Omit<Props<T>, "rows"> & { list: List<T> }) {
  return (
    <Loaded from={list}>
      {(rows) => (
        <>
          <Table {...table} rows={rows} empty={list.hasNextPage ? <NothingYet /> : empty} />
          <More of={list} />
        </>
      )}
    </Loaded>
  );
}
