// Names that are typed for new queues, topics and subscriptions.
import { ApiError } from "../../api/client";

/** A browser reads `.` and `..` in a path as steps between folders, so the server could never refuse them itself. */
export function checkName(typed: string) {
  const name = typed.trim();
  if (["", ".", ".."].includes(name)) throw new Error("Expected a name that is not blank, “.” or “..”.");
  return name;
}

export const taken = (kind: string, name: string) =>
  new Error(`There is already a ${kind} called “${name}”. Nothing was changed.`);

/** `creating` is a request that the server refuses if the name is taken. */
export const asNew = (kind: string, name: string, creating: Promise<unknown>) =>
  creating.catch((error: unknown) => {
    const isTaken = error instanceof ApiError && error.problem.status === 412;
    throw isTaken ? taken(kind, name) : error;
  });
