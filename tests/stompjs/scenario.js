// Drives a broker with @stomp/stompjs: node scenario.js URL VERSION. Any surprise ends it with an error.
import assert from "node:assert/strict";
import { EventEmitter, on, once } from "node:events";
import { Client, Versions } from "@stomp/stompjs";
import WebSocket from "ws";

const [brokerURL, version] = process.argv.slice(2);
globalThis.WebSocket = WebSocket;

const events = new EventEmitter();
const client = new Client({
  brokerURL,
  stompVersions: new Versions([version]),
  reconnectDelay: 0,
  heartbeatIncoming: 10_000,
  heartbeatOutgoing: 10_000,
  splitLargeFrames: true,
  onConnect: () => events.emit("connected"),
  onStompError: (frame) => events.emit("refused", frame) || assert.fail(frame.body),
  onWebSocketClose: () => events.emit("closed"),
});

let receipts = 0;
function confirmed(act) {
  const receipt = `receipt-${++receipts}`;
  return new Promise((resolve) => {
    client.watchForReceipt(receipt, resolve);
    act({ receipt });
  });
}

async function subscribe(destination, headers = {}) {
  const messages = on(events, destination);
  const deliver = (message) => events.emit(destination, message);
  await confirmed((receipt) => client.subscribe(destination, deliver, { ...headers, ...receipt }));
  return async () => (await messages.next()).value[0];
}

client.activate();
await once(events, "connected");
assert.equal(client.connectedVersion, version);
assert.equal(client.webSocket.protocol, `v${version.replace(".", "")}.stomp`);

const destination = "/queue/js";
const next = await subscribe(destination, { ack: "client-individual" });

// Text that spans many WebSocket messages, with a header that needs escaping, which this client does only in 1.2.
const [body, note] = ["größer ".repeat(20_000), version === "1.2" ? "a:b\nc" : "plain"];
client.publish({ destination, body, headers: { note } });
const text = await next();
assert.deepEqual([text.body, text.headers.note], [body, note]);
await confirmed((receipt) => text.ack(receipt));

const binaryBody = Uint8Array.from({ length: 256 }, (_, byte) => byte);
client.publish({ destination, binaryBody });
(await next()).nack();
const binary = await next();
assert.deepEqual([binary.binaryBody, binary.headers.redelivered], [binaryBody, "true"]);

const nextNews = await subscribe("/topic/news.*", { selector: "level > 1" });
const aborted = client.begin();
client.publish({ destination: "/topic/news.js", body: "aborted", headers: { level: "2", transaction: aborted.id } });
aborted.abort();
const committed = client.begin();
for (const level of ["1", "2"]) {
  client.publish({ destination: "/topic/news.js", body: level, headers: { level, transaction: committed.id } });
}
binary.ack({ transaction: committed.id });
committed.commit();
assert.equal((await nextNews()).body, "2");

const [refused, closed] = [once(events, "refused"), once(events, "closed")];
client.publish({ destination, binaryBody: new Uint8Array(1_100_000) });
assert.match((await refused)[0].body, /at most 1048576 bytes/);
await closed;
await client.deactivate();
