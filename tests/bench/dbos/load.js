// The two process workloads on DBOS, which is a library and so runs inside its load generator.
// Usage: node load.js WORKLOAD CLIENTS WARMUP_SECONDS SECONDS DATABASE_URL
import { DBOS } from "@dbos-inc/dbos-sdk";

import { measure, note } from "../clients.mjs";

// No step is checkpointed, just as Baton commits once for the whole of `quote`.
const quote = DBOS.registerWorkflow(async (cart) => cart.id, { name: "quote" });
const order = DBOS.registerWorkflow(async () => (await DBOS.recv("pay", 3600)).id, { name: "order" });

DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.argv[6], logLevel: "error", runAdminServer: false });
await DBOS.launch();
await measure({
  straight: (id) => quote({ id, note }),
  async correlate(id) {
    const started = await DBOS.startWorkflow(order, { workflowID: id })({ id, note });
    await DBOS.send(id, { id, note }, "pay");
    return started.getResult();
  },
});
await DBOS.shutdown();
