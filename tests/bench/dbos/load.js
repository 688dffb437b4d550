// The two process workloads on DBOS, which is a library and so runs inside its load generator.
// Usage: node load.js DATABASE_URL WORKLOAD CLIENTS WARMUP_SECONDS SECONDS
import { DBOS } from "@dbos-inc/dbos-sdk";

const [url, workload, ...numbers] = process.argv.slice(2);
const [clients, warmup, seconds] = numbers.map(Number);
const note = "x".repeat(200);

// No step is checkpointed, just as Baton commits once for the whole of `quote`.
const quote = DBOS.registerWorkflow(async (cart) => cart.id, { name: "quote" });
const order = DBOS.registerWorkflow(async () => (await DBOS.recv("pay", 3600)).id, { name: "order" });
const workloads = {
  straight: (id) => quote({ id, note }),
  async correlate(id) {
    const started = await DBOS.startWorkflow(order, { workflowID: id })({ id, note });
    await DBOS.send(id, { id, note }, "pay");
    return started.getResult();
  },
};

DBOS.setConfig({ name: "bench", systemDatabaseUrl: url, logLevel: "error", runAdminServer: false });
await DBOS.launch();
const opens = performance.now() + warmup * 1000;
const closes = opens + seconds * 1000;
const latencies = [];

async function client() {
  while (performance.now() < closes) {
    const id = crypto.randomUUID();
    const began = performance.now();
    const result = await workloads[workload](id);
    if (result !== id) throw new Error(`expected ${id}, found ${result}`);
    const ended = performance.now();
    if (opens <= ended && ended < closes) latencies.push(ended - began);
  }
}

await Promise.all(Array.from({ length: clients }, client));
await DBOS.shutdown();
latencies.sort((one, other) => one - other);
console.log(JSON.stringify({ perSecond: latencies.length / seconds, latencyMs: { p50: latencies[latencies.length >> 1] } }));
