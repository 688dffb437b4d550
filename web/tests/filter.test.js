import assert from "node:assert/strict";
import { test } from "node:test";
import { asFields, filterIn, inWords, withEdits } from "../src/pages/instances/filter";

const LINKED = { process: "order", version: "2", activity: "7", startedAfter: "2030-01-01T00:00:00.250Z" };

test("an address's other parameters and blank ones do not filter", () => {
  assert.deepEqual(filterIn({ key: "A-1", status: "", tab: "source" }), { key: "A-1" });
});

test("fields show an activity by name and a time in the browser's zone", () => {
  assert.deepEqual(asFields(LINKED, "charge"), { ...LINKED, activity: "charge", startedAfter: "2030-01-01T09:00:00" });
});

test("a field that was left alone keeps its exact value, even before the activity's name is known", () => {
  for (const name of ["charge", ""]) assert.deepEqual(withEdits(LINKED, { key: "k" }, name), { ...LINKED, key: "k" });
});

test("a typed time is in the browser's zone, and a cleared field is dropped", () => {
  const filter = withEdits(LINKED, { startedAfter: "", startedBefore: "2030-01-02T09:00", activity: "" }, "charge");
  assert.deepEqual(filter, { process: "order", version: "2", startedBefore: "2030-01-02T00:00:00.000Z" });
});

test("an activity goes to another version by its name, and goes away with its process", () => {
  assert.equal(withEdits(LINKED, { version: "3" }, "charge").activity, "charge");
  assert.equal(withEdits(LINKED, { version: "" }, "charge").activity, "charge");
  assert.deepEqual(withEdits(LINKED, { process: "" }, "charge"), { startedAfter: LINKED.startedAfter });
});

test("in words, an activity is never its number", () => {
  assert.equal(
    inWords(LINKED, "charge"),
    "process order, version 2, activity charge, started after 2030-01-01 09:00:00",
  );
  assert.equal(inWords({ activity: "7", fault: undefined }, ""), "activity …");
});
