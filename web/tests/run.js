// Runs the unit tests beside it. Vite, which the build needs anyway, compiles the TypeScript that they import.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";
import { createServer } from "vite";

const folder = new URL(".", import.meta.url);

if (parseInt(process.versions.node) < 20) {
  process.stderr.write(`Skipped: the console's unit tests need Node.js 20, and this is ${process.version}.\n`);
} else if (!JSON.rawJSON) {
  // Node.js 20 has exact numbers in JSON behind a flag.
  const flags = ["--harmony-json-parse-with-source", ...process.execArgv, ...process.argv.slice(1)];
  process.exitCode = spawnSync(process.execPath, flags, { stdio: "inherit" }).status ?? 1;
} else {
  // A zone that is not UTC, so that a time in the wrong one shows.
  process.env.TZ = "Asia/Tokyo";
  const vite = await createServer({
    root: fileURLToPath(new URL("..", folder)),
    server: { middlewareMode: true, ws: false, watch: null },
    optimizeDeps: { noDiscovery: true },
  });
  for (const name of readdirSync(folder).filter((one) => one.endsWith(".test.js")))
    await vite.ssrLoadModule(`/tests/${name}`);
  await vite.close();
}
