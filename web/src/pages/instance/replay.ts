// Rebuilds an instance as it was after some of its events: the path that it had taken, and its variables.
//
// A variable ends with the activity that it belongs to. History leaves out the scopes that the compiler adds, such as
// one around a `catch`, so the end of one of those is worked out from the activities inside it.
//
// Each round of a `forEach` or an event handler has variables of its own, and an event sees those of its own rounds.
import type { Schema } from "../../api/client";
import type { Event } from "./history";

type Structure = Schema["Structure"];
type Node = Schema["ProcessNode"];

export interface ActivityRuns {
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
  hasEnded: boolean;
  /** For history without `restored` events: its variables as it ended, if it has run only once. */
  snapshot?: Map<string, Variable>;
}

/** The key of the scopes that are in no round. No round has it as its id. */
const OUTSIDE = 0;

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
  const isWithin = (id: number, outer: number) => id === outer || !!ancestors[id]?.includes(outer);
  const concurrent = nodes.flatMap(({ element, summary, shape, branches }) =>
    branches
      .filter(({ role }) =>
        shape === "scope" ? role === "event" : element === "forEach" && summary.endsWith(", in parallel"),
      )
      .flatMap((branch) => branch.node ?? []),
  );
  const isConcurrent = (id: number) => concurrent.some((body) => isWithin(id, body));
  return { isWithin, isUnrecorded, isConcurrent, last: nodes.map(last) };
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

/** A state that is told in several events exists only after the last of them. */
function settled(events: Event[], count: number) {
  const step = events[count - 1]?.step;
  const isAbridged = events.some((event, at) => at < count && event.step === step && event.type === "omitted");
  const goesOn = (next?: Event) => !!next && next.step === step && (isAbridged || next.type === "restored");
  while (goesOn(events[count])) count++;
  return count;
}

export function replay(events: Event[], count: number, structures: Structure[], first: Structure) {
  let structure = first;
  let tree = outline(structure);
  let traces = new Map<number, ActivityRuns>();
  /** By round, and then by activity. */
  const scopes = new Map<number, Map<number, Scope>>();
  let [hasUnplaced, hasOmitted] = [false, false];
  let status = "running";
  let incidentAt: number | undefined;

  const entry = <T>(map: Map<number, T>, id: number, fresh: T) => map.get(id) ?? (map.set(id, fresh), fresh);
  const trace = (id: number) => entry(traces, id, { runs: 0, open: 0, passed: false });
  const scopesOf = (round: number) => entry(scopes, round, new Map<number, Scope>());
  const roundsOf = (event?: Event) => [...(event?.rounds ?? []), { id: OUTSIDE, activityId: 0 }];
  const scope = (event: Event, id: number) => {
    const round = roundsOf(event).find(({ activityId }) => tree.isWithin(id, activityId))?.id ?? OUTSIDE;
    return entry(scopesOf(round), id, { variables: new Map(), hasEnded: false });
  };
  const close = (own: Scope) =>
    Object.assign(own, { snapshot: own.hasEnded ? undefined : own.variables, variables: new Map(), hasEnded: true });

  function end(event: Event, id: number, outcome: ActivityRuns["outcome"]) {
    const own = trace(id);
    own.open = Math.max(0, own.open - 1);
    own.passed ||= outcome === "completed" || outcome === "skipped";
    // The activity that raised a fault is then terminated, and the fault is what matters.
    if (!(own.outcome === "faulted" && outcome === "terminated")) own.outcome = outcome;
    for (const round of roundsOf(event))
      for (const [owner, held] of scopesOf(round.id)) {
        const isLast = owner !== round.activityId && tree.isUnrecorded(owner) && tree.last[owner] === id;
        if (owner !== 0 && held.variables.size && (isLast || tree.isWithin(owner, id))) close(held);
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
    traces = move(traces);
    scopes.forEach((own, round) => scopes.set(round, move(own)));
    incidentAt = incidentAt === undefined ? undefined : counterpart(incidentAt, structure, to);
    [structure, tree] = [to, outline(to)];
  }

  for (const event of events.slice(0, settled(events, count))) {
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
        end(event, id, event.type);
        break;
      case "failed":
        end(event, id, "faulted");
        break;
      case "faulted":
        trace(id).outcome = "faulted";
        break;
      case "compensating":
        trace(id).open++;
        scope(event, id).variables = new Map(scope(event, id).snapshot);
        break;
      case "assigned":
      case "restored": {
        const variable = { name: event.variable, scope: event.scopeId, events: [event] };
        // History of format 1 does not say which round it was.
        if (!event.rounds && tree.isConcurrent(event.scopeId)) hasUnplaced = true;
        else scope(event, event.scopeId).variables.set(event.variable, variable);
        break;
      }
      case "appended":
        scope(event, event.scopeId).variables.get(event.variable)?.events.push(event);
        break;
      case "active":
        traces.forEach((own) => Object.assign(own, own.open && { open: 0, passed: true, outcome: "completed" }));
        event.activityIds.forEach((active) => Object.assign(trace(active), { open: 1, runs: trace(active).runs || 1 }));
        scopes.clear();
        hasOmitted = true;
        break;
      case "status":
        status = event.status;
        incidentAt = status === "incident" ? (event.activityId ?? undefined) : undefined;
        if (["completed", "faulted", "terminated"].includes(status)) {
          traces.forEach((own) => Object.assign(own, own.open && { open: 0, outcome: own.outcome ?? "terminated" }));
          scopesOf(OUTSIDE).forEach((own, owner) => owner !== 0 && close(own));
        }
        break;
    }
  }
  const at = events[count - 1];
  const seen = roundsOf(at)
    .toReversed()
    .flatMap((round) => [...scopesOf(round.id)])
    .flatMap(([owner, own]) => [...own.variables.values()].map((one) => ({ ...one, scope: owner })));
  const variables = [...new Map(seen.map((one) => [`${one.scope} ${one.name}`, one])).values()];
  return {
    structure,
    traces,
    status,
    incidentAt,
    variables: variables.sort((a, b) => a.scope - b.scope || a.name.localeCompare(b.name)),
    /** Why some variables of the event's rounds may be missing. */
    gap:
      hasUnplaced && tree.isConcurrent(at?.activityId ?? 0)
        ? ("unplaced" as const)
        : hasOmitted && at?.rounds
          ? ("omitted" as const)
          : undefined,
  };
}

export type Past = ReturnType<typeof replay>;

/** A value with what was appended to it. */
export function joined([first, ...rest]: unknown[]): unknown {
  return !rest.length ? first : Array.isArray(first) ? [first, ...rest].flat() : [first, ...rest].join("");
}
