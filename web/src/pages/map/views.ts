// Which of the server's nodes and routes the map draws.
import type { Schema } from "../../api/client";
import { isPattern, matches } from "../queues/patterns";

export type Graph = Pick<Schema["Connectivity"], "nodes" | "routes">;
type Route = Schema["MapRoute"];

/**
 * Joins each topic to the patterns that match it. The server counts messages from a topic straight to their receiver, so
 * those that a pattern brought are drawn through that pattern instead.
 */
export function throughPatterns({ nodes, routes }: Graph): Graph {
  const topics = nodes.filter(({ kind }) => kind === "topic");
  const patterns = topics.filter(({ name }) => isPattern(name));
  const key = (from: string, to: string) => JSON.stringify([from, to]);
  const drawn = new Map(routes.map((route) => [key(route.from, route.to), { ...route }]));
  const leaving = new Map(patterns.map(({ id }) => [id, routes.filter(({ from }) => from === id)]));
  for (const topic of topics.filter(({ name }) => !isPattern(name))) {
    for (const pattern of patterns.filter(({ name }) => matches(name, topic.name))) {
      const link: Route = { from: topic.id, to: pattern.id, declared: true, messages: 0 };
      drawn.set(key(link.from, link.to), link);
      for (const { to } of leaving.get(pattern.id) ?? []) {
        const [direct, onward] = [drawn.get(key(topic.id, to)), drawn.get(key(pattern.id, to))];
        if (!direct || direct.declared || !onward) continue;
        drawn.delete(key(topic.id, to));
        onward.messages += direct.messages;
        // Its receivers get copies of the same messages.
        link.messages = Math.max(link.messages, direct.messages);
      }
    }
  }
  return { nodes, routes: [...drawn.values()] };
}

const endsOf = (routes: Route[]) => new Set(routes.flatMap((route) => [route.from, route.to]));

export function withTraffic({ nodes, routes }: Graph): Graph {
  const used = routes.filter((route) => route.messages);
  const ids = endsOf(used);
  return { nodes: nodes.filter(({ id }) => ids.has(id)), routes: used };
}

/** The nodes that fit, and those that they deal with. */
export function around({ nodes, routes }: Graph, fits: (node: Schema["MapNode"]) => boolean): Graph {
  const found = new Set(nodes.filter(fits).map(({ id }) => id));
  const own = routes.filter(({ from, to }) => found.has(from) || found.has(to));
  const ids = endsOf(own);
  return { nodes: nodes.filter(({ id }) => found.has(id) || ids.has(id)), routes: own };
}
