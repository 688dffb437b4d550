import assert from "node:assert/strict";
import { test } from "node:test";
import { keepBoth, merge } from "../src/pages/deploy/merge";

// A text stands in for each file.
const loose = (path, file) => [{ path, file, isLoose: true }];
const inFolder = (path, file) => [{ path, file }];
const zip = (name, file, ...paths) => paths.map((path) => ({ path, file, zip: name }));
const dropping = (...drops) => drops.reduce(merge, []);
const listed = (files) => files.map(({ path, file }) => `${path} ${file}`);

test("a loose file replaces its one namesake, unless both are kept", () => {
  const files = dropping([inFolder("top/a.xml", "old")], [loose("a.xml", "new")]);
  assert.deepEqual(listed(files), ["top/a.xml new"]);
  assert.deepEqual(listed(keepBoth(files, files[0])), ["top/a.xml old", "a.xml new"]);
});

test("a loose file with two namesakes replaces neither", () => {
  const files = dropping([inFolder("x/a.xml", "x"), inFolder("y/a.xml", "y")], [loose("a.xml", "new")]);
  assert.deepEqual(listed(files), ["x/a.xml x", "y/a.xml y", "a.xml new"]);
});

test("files that come together never replace each other", () => {
  assert.deepEqual(listed(dropping([loose("a.xml", "1"), loose("a.xml", "2")])), ["a.xml 1", "other/a.xml 2"]);
});

test("a zip that comes again replaces all of its files, and another zip stands beside it", () => {
  const files = dropping([zip("p.zip", "old", "a", "b")], [zip("p.zip", "new", "a")], [zip("q.zip", "q", "a", "c")]);
  assert.deepEqual(listed(files), ["a new", "q/a q", "q/c q"]);
});
