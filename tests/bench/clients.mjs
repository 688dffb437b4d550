// The load on a workflow engine: each client begins its next instance when the last has ended with the right result.
// A script that uses it takes these arguments first: WORKLOAD CLIENTS WARMUP_SECONDS SECONDS
export const note = "x".repeat(200);

// Each workload is given an id, and must give it back by way of the engine.
export async function measure(workloads) {
  const workload = workloads[process.argv[2]];
  const [clients, warmup, seconds] = process.argv.slice(3, 6).map(Number);
  const opens = performance.now() + warmup * 1000;
  const closes = opens + seconds * 1000;
  const latencies = [];

  async function client() {
    while (performance.now() < closes) {
      const id = crypto.randomUUID();
      const began = performance.now();
      const result = await workload(id);
      if (result !== id) throw new Error(`expected ${id}, found ${result}`);
      const ended = performance.now();
      if (opens <= ended && ended < closes) latencies.push(ended - began);
    }
  }

  await Promise.all(Array.from({ length: clients }, client));
  if (latencies.length === 0) throw new Error(`nothing ended within ${seconds} s`);
  latencies.sort((one, other) => one - other);
  console.log(JSON.stringify({ perSecond: latencies.length / seconds, latencyMs: { p50: latencies[latencies.length >> 1] } }));
}
