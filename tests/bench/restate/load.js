// The two process workloads on Restate. This one process is both the service that Restate calls and its clients.
// Usage: node load.js WORKLOAD CLIENTS WARMUP_SECONDS SECONDS INGRESS_PORT ADMIN_PORT
import { once } from "node:events";
import { Agent, request } from "node:http";
import { createServer } from "node:http2";

import { createEndpointHandler, service, workflow } from "@restatedev/restate-sdk";

import { measure, note } from "../clients.mjs";

const [ingress, admin] = process.argv.slice(6).map(Number);
const HOUR = 3_600_000;

const quote = service({
  name: "quote",
  handlers: {
    // Restate records each step, as Baton records each of the three assignments of `quote` in its history.
    async steps(context, cart) {
      for (const step of ["net", "shipping", "total"]) cart = await context.run(step, () => cart);
      return cart;
    },
    plain: async (_, cart) => cart,
  },
});
const order = workflow({
  name: "order",
  handlers: {
    run: (context) => context.promise("payment").get().orTimeout(HOUR),
    pay: (context, payment) => context.promise("payment").resolve(payment),
  },
});

// Node's own client, as `fetch` would take several times as much of the processors from Restate.
const agent = new Agent({ keepAlive: true });

// A POST, or without a body a GET.
function ask(path, body, port = ingress) {
  const posting = body && { method: "POST", headers: { "content-type": "application/json" } };
  return new Promise((resolve, reject) => {
    const asking = request({ agent, host: "127.0.0.1", port, path, ...posting }, (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () => {
        const answer = Buffer.concat(chunks).toString();
        if (response.statusCode >= 300) reject(new Error(`${path}: ${response.statusCode} ${answer}`));
        else resolve(answer ? JSON.parse(answer) : null);
      });
    });
    asking.on("error", reject).end(body && JSON.stringify(body));
  });
}

// Restate answers on its ports a little before it has a leader and knows the service.
async function whenReady(action, tries = 300) {
  try {
    return await action();
  } catch (error) {
    if (tries === 0) throw error;
    await new Promise((resolve) => setTimeout(resolve, 100));
    return whenReady(action, tries - 1);
  }
}

const endpoint = createServer(createEndpointHandler({ services: [quote, order] })).listen(0, "127.0.0.1");
await once(endpoint, "listening");
await whenReady(() => ask("/deployments", { uri: `http://127.0.0.1:${endpoint.address().port}` }, admin));
await whenReady(() => ask("/quote/plain", { note }));

await measure({
  straight: async (id) => (await ask("/quote/steps", { id, note })).id,
  plain: async (id) => (await ask("/quote/plain", { id, note })).id,
  async correlate(id) {
    await ask(`/order/${id}/run/send`, { id, note });
    const paying = ask(`/order/${id}/pay`, { id, note });
    const [payment] = await Promise.all([ask(`/restate/workflow/order/${id}/attach`), paying]);
    return payment.id;
  },
});
process.exit(0);
