import assert from "node:assert/strict";
import { test } from "node:test";
import { anchor, layout } from "../src/diagram/layout";
import { wrap } from "../src/diagram/text";
import { isInside, overlap, pairs, random, structureOf } from "./support";

const step = (name) => ({ element: "assign", name });
const sequence = (...children) => ({ element: "sequence", shape: "sequence", children });

function arbitrary(below, depth) {
  const inner = () => arbitrary(below, depth - 1);
  const several = (most) => Array.from({ length: 1 + below(most) }, inner);
  return [
    () => ({ element: "assign", summary: "word ".repeat(below(40)) }),
    () => sequence(...several(3)),
    () => ({ element: "flow", shape: "flow", children: several(3) }),
    () => ({ element: "if", shape: "choice", children: several(3) }),
    () => ({ element: "while", shape: "loop", children: [inner()] }),
    () => ({ element: "scope", shape: "scope", children: [inner(), { ...inner(), role: "catch" }] }),
  ][below(depth ? 6 : 1)]();
}

test("any process has a box for each activity, and none overlaps another, crosses a frame or is cut off", () => {
  for (let seed = 0; seed < 200; seed++) {
    const structure = structureOf([arbitrary(random(seed * 7919), 4)]);
    const block = layout(structure);
    const of = (...kinds) => block.shapes.filter(({ kind }) => kinds.includes(kind));
    const drawn = structure.nodes.filter(({ id, shape }) => id && shape !== "sequence").map(({ id }) => id);
    assert.deepEqual(new Set(of("box").map(({ node }) => node)), new Set(drawn), `seed ${seed}`);
    for (const [one, other] of pairs(of("box", "label"))) assert.ok(!overlap(one, other), `seed ${seed}`);
    for (const box of of("box", "label")) {
      assert.ok(isInside(box, block), `seed ${seed}`);
      for (const frame of of("frame")) assert.ok(!overlap(box, frame) || isInside(box, frame), `seed ${seed}`);
    }
  }
});

test("a sequence runs down one axis, and a flow's branches stand side by side", () => {
  const flow = { element: "flow", shape: "flow", children: [step("left"), step("right")] };
  const block = layout(structureOf([sequence(step("a"), step("a far longer name than the first"), flow)]));
  const [first, second, left, right] = [2, 3, 5, 6].map((id) => anchor(block, id));
  assert.equal(first.x + first.width / 2, second.x + second.width / 2);
  assert.ok(first.y + first.height < second.y);
  assert.ok(left.y === right.y && left.x + left.width < right.x);
});

test("a link in a flow leads downwards", () => {
  const flow = { element: "flow", shape: "flow", children: [sequence(step("a"), step("source")), step("target")] };
  const block = layout(structureOf([flow], { links: [{ name: "l", source: 4, target: 5 }] }));
  assert.ok(anchor(block, 5).y > anchor(block, 4).y + anchor(block, 4).height);
});

test("a label is broken to fit, also within a long word, and loses nothing", () => {
  const text = `POST https://example.com/${"x".repeat(90)} with $order.total`;
  const { lines, width } = wrap(text, "detail", 200);
  assert.ok(width <= 200);
  assert.equal(lines.join("").replaceAll(" ", ""), text.replaceAll(" ", ""));
});
