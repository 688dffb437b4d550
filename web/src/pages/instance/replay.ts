// Rebuilds an instance as it was after some of its events: the path that it had taken, and its variables.
//
// A variable ends with the activity that it belongs to. History leaves out the scopes that the compiler adds, such as
// a round of a `forEach`, so the end of one of those is worked out from the activities inside it.
import type { Schema } from "../../api/client";
import type { Event } from "./history";

type Structure = Schema["Structure"];
type Node = Schema["ProcessNode"];

export interface Trace {
  runs: number;
  /** How many of its runs are under way. */
  open: number;
  /** Control has gone on from it at least once. */
  passed: boolean;
  outcome?: "completed" | "skipped" | "terminated" | "faulted" | "compensated";
}

export interface Variable {
  name: string;
  scope: number;
  /** The assignment, and what has been appended since. */
  events: Event[];
}

interface Scope {
  variables: Map<string, Variable>;
  /** Of an unrecorded scope: how many rounds have been given their item and have not ended. */
  rounds: number;
  /** Its variables as it ended, which its compensation handler sees again. */
  snapshot?: Map<string, Variable>;
}

/** How the activities of a version are nested. */
function outline({ nodes }: Structure) {
  const parents = new Map(nodes.flatMap((node) => node.branches.map((branch) => [branch.node, node.id] as const)));
  const ancestors = nodes.map((): number[] => []);
  for (const { id } of nodes) {
    const parent = parents.get(id);
    if (parent !== undefined) ancestors[id] = [parent, ...(ancestors[parent] ?? [])];
  }
  const last = (node?: Node): number | undefined =>
    !node || node.element
      ? node?.id
      : node.branches
          .filter(({ role }) => role === "body")
          .map((branch) => last(nodes[branch.node ?? -1]))
          .findLast((id) => id !== undefined);
  const isUnrecorded = (id: number) => id !== 0 && !nodes[id]?.element;
  return { ancestors, isUnrecorded, last: nodes.map(last) };
}

/** The same activity in another version, as far as names and texts tell. */
function counterpart(id: number, from: Structure, to: Structure) {
  const node = from.nodes[id];
  if (id === 0 || !node) return id === 0 ? 0 : undefined;
  const alike = ({ nodes }: Structure) =>
    nodes.filter(
      (other) =>
        other.element === node.element &&
        other.shape === node.shape &&
        other.name === node.name &&
        (node.name != null || other.summary === node.summary),
    );
  return alike(to)[alike(from).indexOf(node)]?.id;
}

export function replay(events: Event[], count: number, structures: Structure[], first: Structure) {
  let structure = first;
  let tree = outline(structure);
  let traces = new Map<number, Trace>();
  let scopes = new Map<number, Scope>();
  let status = "running";
  let incidentAt: number | undefined;

  const entry = <T>(map: Map<number, T>, id: number, fresh: T) => map.get(id) ?? (map.set(id, fresh), fresh);
  const trace = (id: number) => entry(traces, id, { runs: 0, open: 0, passed: false });
  const scope = (id: number) => entry(scopes, id, { variables: new Map(), rounds: 0 });
  const isInside = (id: number, outer: number) => !!tree.ancestors[id]?.includes(outer);
  const close = (own: Scope) =>
    Object.assign(own, {
      snapshot: own.variables.size ? own.variables : own.snapshot,
      variables: new Map(),
      rounds: 0,
    });

  function end(id: number, outcome: Trace["outcome"]) {
    const own = trace(id);
    own.open = Math.max(0, own.open - 1);
    own.passed ||= outcome === "completed" || outcome === "skipped";
    // The activity that raised a fault is then terminated, which is not the news.
    if (!(own.outcome === "faulted" && outcome === "terminated")) own.outcome = outcome;
    for (const [owner, held] of scopes) {
      if (owner === 0 || !held.variables.size) continue;
      if (owner === id || isInside(owner, id)) {
        if (!own.open) close(held);
      } else if (tree.isUnrecorded(owner) && tree.last[owner] === id && --held.rounds <= 0) {
        if (![...traces].some(([other, { open }]) => open && isInside(other, owner))) close(held);
      }
    }
  }

  function migrate(to: Structure) {
    const move = <T>(map: Map<number, T>) =>
      new Map(
        [...map].flatMap(([id, value]) => {
          const moved = counterpart(id, structure, to);
          return moved === undefined ? [] : [[moved, value] as const];
        }),
      );
    [traces, scopes] = [move(traces), move(scopes)];
    incidentAt = incidentAt === undefined ? undefined : counterpart(incidentAt, structure, to);
    [structure, tree] = [to, outline(to)];
  }

  let previous: Event | undefined;
  for (const event of events.slice(0, count)) {
    if (event.version !== structure.version)
      migrate(structures.find(({ version }) => version === event.version) ?? structure);
    const id = event.activityId ?? 0;
    switch (event.type) {
      case "entered":
        Object.assign(trace(id), { runs: trace(id).runs + 1, open: trace(id).open + 1, outcome: undefined });
        break;
      case "completed":
      case "skipped":
      case "terminated":
      case "compensated":
        end(id, event.type);
        break;
      case "failed":
        end(id, "faulted");
        break;
      case "faulted":
        trace(id).outcome = "faulted";
        break;
      case "compensating":
        trace(id).open++;
        scope(id).variables = new Map(scope(id).snapshot);
        break;
      case "assigned": {
        const own = scope(event.scopeId);
        const binds = !isInside(id, event.scopeId) && event.activityId != null;
        // A round's item and index are set one after the other.
        const isSameRound =
          previous?.type === "assigned" &&
          previous.scopeId === event.scopeId &&
          previous.activityId === event.activityId &&
          own.variables.keys().next().value !== event.variable;
        if (binds && !isSameRound) own.rounds++;
        own.variables.set(event.variable, { name: event.variable, scope: event.scopeId, events: [event] });
        break;
      }
      case "appended":
        scope(event.scopeId).variables.get(event.variable)?.events.push(event);
        break;
      case "active":
        traces.forEach((own) => Object.assign(own, own.open && { open: 0, passed: true, outcome: "completed" }));
        event.activityIds.forEach((active) => Object.assign(trace(active), { open: 1, runs: trace(active).runs || 1 }));
        scopes.clear();
        break;
      case "status":
        status = event.status;
        incidentAt = status === "incident" ? (event.activityId ?? undefined) : undefined;
        if (["completed", "faulted", "terminated"].includes(status)) {
          traces.forEach((own) => Object.assign(own, own.open && { open: 0, outcome: own.outcome ?? "terminated" }));
          scopes.forEach((own, owner) => owner !== 0 && close(own));
        }
        break;
    }
    previous = event;
  }
  const variables = [...scopes].flatMap(([owner, own]) =>
    [...own.variables.values()].map((one) => ({ ...one, scope: owner })),
  );
  return {
    structure,
    traces,
    status,
    incidentAt,
    variables: variables.sort((a, b) => a.scope - b.scope || a.name.localeCompare(b.name)),
  };
}

export type Past = ReturnType<typeof replay>;

/** A value with what was appended to it. */
export function joined([first, ...rest]: unknown[]): unknown {
  return !rest.length ? first : Array.isArray(first) ? [first, ...rest].flat() : [first, ...rest].join("");
}
