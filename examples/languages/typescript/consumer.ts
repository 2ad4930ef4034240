import { AckPolicy, jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import pg from "pg";

import { decode, readEnvelope, UnknownType, type Event } from "./events.js";

const NAME = "receipts";
const SUBJECT = "outbox.event.order";

async function handle(db: pg.Client, key: string, event: Event): Promise<void> {
  if (event.type !== "OrderPlaced") return;
  const cents = event.version === 1 ? event.data.total : event.data.total.cents;
  await db.query("INSERT INTO receipts (order_id, cents) VALUES ($1, $2)", [key, cents]);
}

const db = new pg.Client(process.env.DATABASE_URL);
await db.connect();
const nats = await connect({ servers: process.env.NATS_URL });
const manager = await jetstreamManager(nats);
const stream = await manager.streams.find(SUBJECT);
// One message at a time keeps the order, with any number of instances.
await manager.consumers.add(stream, {
  durable_name: NAME,
  filter_subject: SUBJECT,
  ack_policy: AckPolicy.Explicit,
  max_ack_pending: 1,
});
const consumer = await jetstream(nats).consumers.get(stream, NAME);

// An error ends the process. The transaction rolls back, and the message comes again.
for await (const message of await consumer.consume()) {
  const { id, type, version, key } = readEnvelope(message.headers);
  try {
    const event = decode(type, version, message.string());
    await db.query("BEGIN");
    const claim = "INSERT INTO outbox_inbox (consumer, event_id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    if ((await db.query(claim, [NAME, id])).rowCount === 1) await handle(db, key, event);
    if ((await db.query("COMMIT")).command !== "COMMIT") throw new Error("a statement of the handler has failed");
  } catch (error) {
    if (!(error instanceof UnknownType)) throw error;
  }
  message.ack();
}
