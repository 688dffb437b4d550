// Drives a broker with rhea: node scenario.js HOST PORT. Any surprise ends it with an error.
import assert from "node:assert/strict";
import { on, once } from "node:events";
import rhea from "rhea";

const [host, port] = process.argv.slice(2);

async function connect(options = {}) {
  const connection = rhea.create_container().connect({ host, port, reconnect: false, ...options });
  await once(connection, "connection_open");
  return connection;
}

async function close(connection) {
  connection.close();
  await once(connection, "connection_close");
}

async function send(connection, target, messages) {
  const sender = connection.open_sender(target);
  const accepted = on(sender, "accepted");
  for (const message of messages) {
    while (!sender.sendable()) await once(sender, "sendable");
    sender.send(message);
  }
  for (const _ of messages) await accepted.next();
  sender.close();
}

// Gives the link, and a function that waits for its next message.
async function receive(connection, options) {
  const receiver = connection.open_receiver(options);
  const events = on(receiver, "message");
  await once(receiver, "receiver_open");
  return [receiver, async () => (await events.next()).value[0]];
}

async function keepsValues(connection) {
  const body = { id: 7, at: new Date(5), lines: [{ price: 1.5, raw: Buffer.from([255]) }], none: null };
  const sent = { body, message_id: 7, application_properties: { size: 3, big: 2 ** 40 } };
  await send(connection, "values", [sent, { body: rhea.message.data_section(Buffer.alloc(300_000, 1)) }]);
  const [, next] = await receive(connection, "values");
  const { message } = await next();
  assert.deepEqual([message.body, message.message_id, message.application_properties], Object.values(sent));
  assert.deepEqual((await next()).message.body.content, Buffer.alloc(300_000, 1));
  await send(connection, "objects", [{ body: { id: 7, lines: [{ price: 1.5 }] } }]);
}

// These are more than rhea's session window holds.
async function keepsOrder(connection) {
  const numbers = Array.from({ length: 3000 }, (_, number) => ({ body: number }));
  await send(connection, "many", numbers);
  const [, next] = await receive(connection, { source: "many", credit_window: 3000 });
  for (const { body } of numbers) assert.equal((await next()).message.body, body);
}

async function settles(connection) {
  await send(connection, "outcomes", [{ body: "bad" }]);
  const [receiver, next] = await receive(connection, { source: "outcomes", autoaccept: false, credit_window: 0 });
  receiver.add_credit(3);
  (await next()).delivery.release();
  (await next()).delivery.modified({ delivery_failed: true });
  const last = await next();
  assert.equal(last.message.delivery_count, 1);
  last.delivery.reject();
  receiver.add_credit(5);
  receiver.drain_credit();
  await once(receiver, "receiver_drained");
}

async function getsReplies(connection) {
  const [replies, nextReply] = await receive(connection, { source: { dynamic: true } });
  const [, nextRequest] = await receive(connection, { source: { address: "ask", filter: rhea.filter.selector("n = 2") } });
  const request = (n) => ({ body: n, reply_to: replies.source.address, application_properties: { n } });
  await send(connection, "ask", [request(1), request(2)]);
  const { message } = await nextRequest();
  await send(connection, { target: {} }, [{ to: message.reply_to, body: message.body * 10 }]);
  assert.equal((await nextReply()).message.body, 20);
}

async function resumesSubscription(connection) {
  const options = { name: "mine", source: { address: "topic://news", durable: 2, expiry_policy: "never" } };
  const first = await connect({ container_id: "reader" });
  await receive(first, options);
  await close(first);
  await send(connection, "topic://news", [{ body: "missed" }]);
  const second = await connect({ container_id: "reader" });
  const [, next] = await receive(second, options);
  assert.equal((await next()).message.body, "missed");
  await close(second);
}

const connection = await connect({ username: "guest", password: "guest", idle_time_out: 60_000 });
for (const scenario of [keepsValues, keepsOrder, settles, getsReplies, resumesSubscription]) await scenario(connection);
await close(connection);
