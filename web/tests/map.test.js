import assert from "node:assert/strict";
import { test } from "node:test";
import { layoutMap } from "../src/pages/map/layout";
import { around, throughPatterns, withTraffic } from "../src/pages/map/views";
import { matches } from "../src/pages/queues/patterns";
import { isInside, overlap, pairs, random } from "./support";

/** From routes, each `[from, to, messages, declared]`. */
function graph(...routes) {
  const ids = new Set(routes.flatMap(([from, to]) => [from, to]));
  return {
    nodes: [...ids].map((id) => ({ id, kind: id.split(":")[0], name: id.split(":")[1], depth: 0, computed: [] })),
    routes: routes.map(([from, to, messages = 0, declared = false]) => ({ from, to, messages, declared })),
  };
}

const routesOf = ({ routes }) => routes.map(({ from, to, messages }) => `${from} ${to} ${messages}`).sort();

test("any map, circles included, has every node and route, and no node over another", () => {
  for (let seed = 0; seed < 200; seed++) {
    const below = random(seed * 7919);
    const node = () => `queue:${"q".repeat(1 + 5 * below(10))}`;
    const map = graph(...Array.from({ length: 1 + below(14) }, () => [node(), node()]));
    const drawing = layoutMap(map);
    assert.equal(drawing.cells.filter((cell) => cell.node).length, map.nodes.length, `seed ${seed}`);
    assert.equal(drawing.edges.filter(({ points }) => points.length >= 2).length, map.routes.length, `seed ${seed}`);
    for (const [one, other] of pairs(drawing.cells)) assert.ok(!overlap(one, other), `seed ${seed}`);
    for (const cell of drawing.cells) assert.ok(isInside(cell, drawing), `seed ${seed}`);
  }
});

test("clients stand on the left as senders and on the right as receivers", () => {
  const { cells, edges } = layoutMap(graph(["clients:", "queue:q"], ["queue:q", "clients:"]));
  assert.deepEqual(
    cells.toSorted((a, b) => a.x - b.x).map(({ node }) => node.kind),
    ["clients", "queue", "clients"],
  );
  assert.ok(edges.every(({ isBackward }) => !isBackward));
});

test("messages that a pattern brought are drawn through that pattern", () => {
  const map = graph(["topic:a.>", "queue:all", 0, true], ["topic:a.x", "queue:all", 3], ["topic:b", "queue:all", 1]);
  assert.deepEqual(routesOf(throughPatterns(map)), [
    "topic:a.> queue:all 3",
    "topic:a.x topic:a.> 3",
    "topic:b queue:all 1",
  ]);
});

test("a filter keeps what fits with its neighbours, and another what has traffic", () => {
  const map = graph(["queue:a", "queue:b", 1], ["queue:b", "queue:c"], ["queue:c", "queue:d"]);
  const names = ({ nodes }) => nodes.map(({ name }) => name).join("");
  assert.equal(names(around(map, ({ name }) => name === "b")), "abc");
  assert.equal(names(withTraffic(map)), "ab");
});

test("in a pattern, a star is one level and a final arrow any number", () => {
  const fitting = (pattern) => ["a", "a.b", "a.b.c", "ab"].filter((name) => matches(pattern, name));
  assert.deepEqual(["a.*", "*.b.*", "a.>", "a"].map(fitting), [["a.b"], ["a.b.c"], ["a", "a.b", "a.b.c"], ["a"]]);
});
