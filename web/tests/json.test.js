import assert from "node:assert/strict";
import { test } from "node:test";
import { parse, pretty, shared, typed } from "../src/api/json";
import { random } from "./support";

const NUMBERS = "7 -1 4.90 1.0 -0 -0.0 0.0000001 1e3 1.5E-7 9007199254740993 0.1234567890123456789".split(" ");
// Node.js 20 garbles an exact number after a character beyond Latin-1, so the browser tests have those.
const TEXTS = ["", 'a "b" \\', "1.10", "a\r\nb", "Zoë", '{"1": 2.0}', ',"', '","1":'];
const NAMES = ["10", "2", "#1", "#", "", "__proto__", "rawJSON", "toJSON", "value", "length", "a b"];

/** The text of a JSON value, without spaces. */
function arbitrary(below, depth = 3) {
  const some = (all) => all[below(all.length)];
  const inner = () => arbitrary(below, depth - 1);
  const names = () => new Set(Array.from({ length: below(5) }, () => some(NAMES)));
  return [
    () => some(NUMBERS),
    () => JSON.stringify(some(TEXTS)),
    () => some(["true", "false", "null"]),
    () => `[${Array.from({ length: below(4) }, inner).join()}]`,
    () => `{${[...names()].map((name) => `${JSON.stringify(name)}:${inner()}`).join()}}`,
  ][below(depth ? 5 : 3)]();
}

test("any value is read, cached over another, shown, typed and written again as it was", () => {
  const below = random(14);
  let cached;
  for (let round = 0; round < 3000; round++) {
    const text = arbitrary(below);
    cached = shared(cached, parse(`{"value":${text}}`));
    assert.equal(JSON.stringify(typed("It", pretty(cached.value))), text);
  }
});

test("the API's own numbers stay numbers beside a user's exact ones", () => {
  const { rate, items } = parse('{"rate":2.0,"items":[{"meanMs":1.50,"body":1.50}]}');
  assert.deepEqual([rate, items[0].meanMs, pretty(items[0].body)], [2, 1.5, "1.50"]);
});

test("a cached answer keeps the parts that have not changed, and no others", () => {
  const answer = (price, fields) => parse(`{"items":[{"body":[4.90]},{"body":${price}},{"body":${fields}}]}`);
  const before = answer("5.50", '{"a":1,"b":2}');
  assert.equal(shared(before, answer("5.50", '{"a":1,"b":2}')), before);
  const after = shared(before, answer("5.5", '{"b":2,"a":1}'));
  assert.equal(after.items[0], before.items[0]);
  assert.equal(JSON.stringify(after.items.slice(1)), '[{"body":5.5},{"body":{"b":2,"a":1}}]');
});

test("what is typed must be one value, and the error says where it was typed", () => {
  for (const text of ["", "word", '1,"other":2']) assert.throws(() => typed("The body", text), /The body is not JSON/);
});
