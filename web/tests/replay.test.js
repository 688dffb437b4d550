import assert from "node:assert/strict";
import { test } from "node:test";
import { joined, replay } from "../src/pages/instance/replay";
import { structureOf } from "./support";

const step = (name) => ({ element: "empty", name });
const sequence = (...children) => ({ element: "sequence", shape: "sequence", children });
const at = (type, activityId, more) => ({ type, activityId, version: 1, step: 1, ...more });
const set = (variable, scopeId, value, more) => at("assigned", undefined, { variable, scopeId, value, ...more });

function after(events, count, ...structures) {
  const past = replay(events, count, structures, structures[0]);
  const values = past.variables.map(({ name, events }) => [name, joined(events.map(({ value }) => value))]);
  return { ...past, values: Object.fromEntries(values) };
}

test("a scope's variables last while it runs, and come back for its compensation", () => {
  const structure = structureOf([{ element: "scope", shape: "scope", children: [step("a")] }]);
  const events = [set("order", 0, 1), at("entered", 1), set("own", 1, 2), at("completed", 1), at("compensating", 1)];
  assert.deepEqual(
    [3, 4, 5].map((count) => after(events, count, structure).values),
    [{ order: 1, own: 2 }, { order: 1 }, { order: 1, own: 2 }],
  );
});

test("an event sees the variables of its own parallel round, and old history says that it cannot tell", () => {
  const body = { element: "", shape: "scope", children: [step("a")] };
  const structure = structureOf([{ element: "forEach", shape: "loop", summary: "$x, in parallel", children: [body] }]);
  const round = (id) => ({ rounds: [{ id, activityId: 2 }] });
  const events = [
    ...[set("item", 2, "first", round(1)), set("item", 2, "second", round(2))],
    ...[at("entered", 3, round(1)), at("entered", 3, round(2)), at("logged", 1)],
  ];
  assert.deepEqual(
    [3, 4, 5].map((count) => after(events, count, structure).values),
    [{ item: "first" }, { item: "second" }, {}],
  );
  const old = events.map((event) => ({ ...event, rounds: undefined }));
  assert.deepEqual([after(old, 3, structure).values, after(old, 3, structure).gap], [{}, "unplaced"]);
});

test("what was appended shows only from its own event on", () => {
  const events = [set("list", 0, [1]), { ...set("list", 0, [[2], 3]), type: "appended" }];
  assert.deepEqual(
    [1, 2].map((count) => after(events, count, structureOf([])).values.list),
    [[1], [1, [2], 3]],
  );
  assert.equal(joined(["a", "b"]), "ab");
});

test("the path counts runs, marks an incident, and closes what an end cuts short", () => {
  const structure = structureOf([sequence(step("a"), step("b"))]);
  const events = [
    ...[at("entered", 2), at("completed", 2), at("entered", 2), at("completed", 2), at("entered", 3)],
    ...[at("status", 3, { status: "incident" }), at("status", undefined, { status: "terminated" })],
  ];
  const [stuck, ended] = [6, 7].map((count) => after(events, count, structure));
  assert.deepEqual(stuck.traces.get(2), { runs: 2, open: 0, passed: true, outcome: "completed" });
  assert.deepEqual([stuck.status, stuck.incidentAt, stuck.traces.get(3).open], ["incident", 3, 1]);
  assert.deepEqual(
    [ended.incidentAt, ended.traces.get(3).open, ended.traces.get(3).outcome],
    [undefined, 0, "terminated"],
  );
});

test("a migration takes the path to the activities' new numbers", () => {
  const versions = [
    structureOf([sequence(step("a"))]),
    structureOf([sequence(step("new"), step("a"))], { version: 2 }),
  ];
  const events = [at("entered", 2), at("migrated", undefined, { version: 2 })];
  const open = (count) => [...after(events, count, ...versions).traces.keys()];
  assert.deepEqual([open(1), open(2)], [[2], [3]]);
});

test("a step whose events were left out shows only as it ended", () => {
  const events = [set("n", 0, 1), at("omitted"), at("active", undefined, { activityIds: [1] }), set("n", 0, 999)];
  const past = after(events, 2, structureOf([step("a")]));
  assert.deepEqual([past.values, past.traces.get(1).open], [{ n: 999 }, 1]);
});
