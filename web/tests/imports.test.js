import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { test } from "node:test";
import { URL } from "node:url";

const SOURCE = new URL("../src/", import.meta.url);

/** Each import, of a type too, as the two paths without their endings. */
const imports = readdirSync(SOURCE, { recursive: true })
  .filter((file) => /\.tsx?$/.test(file))
  .flatMap((file) =>
    Array.from(readFileSync(new URL(file, SOURCE), "utf8").matchAll(/from "(\.[^"]+)"/g), ([, path]) => [
      file.replace(/\.tsx?$/, ""),
      posix.join(posix.dirname(file), path),
    ]),
  );

/** Those that are left when whatever imports nothing, or is imported by nothing, has been taken away. */
function inCircles(arrows) {
  const [sources, targets] = [0, 1].map((end) => new Set(arrows.map((arrow) => arrow[end])));
  const rest = arrows.filter(([from, to]) => sources.has(to) && targets.has(from));
  return rest.length === arrows.length ? rest : inCircles(rest);
}

test("imports point one way, between files and between folders", () => {
  assert.ok(imports.length > 100);
  for (const depth of [1, 2, Infinity]) {
    const arrows = imports.map((ends) => ends.map((path) => path.split("/").slice(0, depth).join("/")));
    assert.deepEqual(inCircles(arrows.filter(([from, to]) => from !== to)), []);
  }
});
