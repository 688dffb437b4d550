// Saving what someone else may have changed meanwhile. The first try is refused and shows their change, with all that
// was typed still in the form. The next goes over it, unless there is yet another.
import { useRef, type ReactNode } from "react";
import { ApiError } from "../api/client";
import { refreshed } from "../api/queries";
import { Notice } from "./basics";
import { DetailedError } from "./dialogs";

const has = (error: unknown, status: number) => error instanceof ApiError && error.problem.status === status;

/** The thing, or nothing if it does not exist. */
export const unlessGone = <T,>(reading: Promise<T>) =>
  reading.catch((error: unknown) => {
    if (!has(error, 404)) throw error;
    return undefined;
  });

/** If the server refuses `saving` as stale, `theirs` reads what is there now, and shows it. */
export async function orConflict(saving: Promise<unknown>, theirs: () => Promise<ReactNode>) {
  try {
    await saving;
  } catch (error) {
    if (!has(error, 412)) throw error;
    const text = "Someone else changed this first, so nothing was done.";
    throw new DetailedError(
      text,
      <>
        <Notice tone="amber" isAlert>
          {text} Their version is below, and what you entered is still above. Submit it again to overrule them.
        </Notice>
        {await theirs()}
      </>,
    );
  }
}

/** Gives a function that saves, by `write`, over the thing as the operator last saw it. A new one has no `opened`. */
export function useEdit<T extends { etag: string }>(opened: T | undefined, show: (now: T) => ReactNode) {
  const seen = useRef(opened);
  return async (write: (etag: string | null, seen?: T) => Promise<unknown>, reread: () => Promise<T>) => {
    await orConflict(write(seen.current?.etag ?? null, seen.current), async () => {
      seen.current = await unlessGone(reread());
      return seen.current ? show(seen.current) : <p>It has been deleted.</p>;
    });
    // Opened again at once, the form must not show what it has just replaced.
    await refreshed();
  };
}

/** The fields of a form that differ from what it opened with. Saving only those keeps others' changes to the rest. */
export function changed<T extends object>(opened: Partial<Record<keyof T, unknown>>, entered: T) {
  const differs = ([name, value]: [string, unknown]) =>
    JSON.stringify(value ?? null) !== JSON.stringify(opened[name as keyof T] ?? null);
  return Object.fromEntries(Object.entries(entered).filter(differs)) as Partial<T>;
}
