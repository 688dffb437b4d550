import assert from "node:assert/strict";
import { test } from "node:test";
import { idempotencyKeys } from "../src/api/keys";

const SEND = ["/api/v1/queues/q/messages", { method: "POST", body: "confidential" }];
const PAUSE = ["/api/v1/schedules/s/pause", { method: "POST" }];

function tab(text = "") {
  const storage = { get: () => text, set: (next) => (text = next) };
  const keys = idempotencyKeys(storage);
  const send = (request, isDone) => {
    const { key, end } = keys.keyFor(...request);
    end(isDone);
    return key;
  };
  return { ...keys, send, stored: storage.get };
}

test("a request keeps its key until it is done, and another request has another", () => {
  const { send } = tab();
  const first = send(SEND, false);
  assert.notEqual(send([SEND[0], { method: "POST", body: "confidentiaL" }], false), first);
  assert.equal(send(SEND, true), first);
  assert.notEqual(send(SEND, true), first);
});

test("a send that is in doubt keeps its key in a new dialog and after a reload, for a while", () => {
  const before = tab();
  const key = before.send(SEND, false);
  assert.doesNotMatch(before.stored(), /confidential/);
  const { beginAction, send } = tab(before.stored());
  beginAction();
  assert.equal(send(SEND, false), key);
  beginAction(Date.now() + 3_600_000);
  assert.notEqual(send(SEND, false), key);
});

test("a later pause is not answered by the stored answer to an earlier one", () => {
  const { beginAction, send } = tab();
  const key = send(PAUSE, false);
  assert.equal(send(PAUSE, false), key);
  beginAction();
  assert.notEqual(send(PAUSE, false), key);
});

test("a dialog that was opened during a slow request repeats it under its key, even once it has its answer", () => {
  const { beginAction, keyFor, send } = tab();
  const slow = keyFor(...PAUSE);
  beginAction();
  slow.end(true);
  assert.equal(send(PAUSE, true), slow.key);
  assert.notEqual(send(PAUSE, true), slow.key);
});

test("stored keys that cannot be read are dropped", () => {
  for (const text of ["{", "7", "[1]"]) assert.match(tab(text).send(SEND, true), /^\d+-/);
});
