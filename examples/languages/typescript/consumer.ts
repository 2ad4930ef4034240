import { AckPolicy, jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import pg from "pg";

import { decode, DecodeError, MalformedEnvelope, readEnvelope, UnknownType, type Event } from "./events.js";

const NAME = "receipts";
const SUBJECT = "outbox.event.order";
// Events wait here while the first of their key cannot be read.
const TABLE = `CREATE TABLE IF NOT EXISTS receipts_waiting (
  key text, place bigserial, id uuid, type text, version bigint, payload bytea, PRIMARY KEY (key, place))`;

async function handle(db: pg.Client, key: string, event: Event): Promise<void> {
  if (event.type !== "OrderPlaced") return;
  const cents = event.version === 1 ? event.data.total : event.data.total.cents;
  await db.query("INSERT INTO receipts (order_id, cents) VALUES ($1, $2)", [key, cents]);
}

async function drain(db: pg.Client, key: string): Promise<void> {
  const first = "SELECT * FROM receipts_waiting WHERE key = $1 ORDER BY place LIMIT 1 FOR UPDATE";
  for (let row; (row = (await db.query(first, [key])).rows[0]); ) {
    let event: Event | undefined;
    try {
      event = decode(row.type, Number(row.version), row.payload.toString());
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      if (!(error instanceof UnknownType)) return console.warn(`event ${row.id} holds its key: ${error.message}`);
    }
    const claim = "INSERT INTO outbox_inbox (consumer, event_id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
    if (event && (await db.query(claim, [NAME, row.id])).rowCount === 1) await handle(db, key, event);
    // It fails if a statement of the handler has failed.
    await db.query("DELETE FROM receipts_waiting WHERE key = $1 AND place = $2", [key, row.place]);
  }
}

const db = new pg.Client(process.env.DATABASE_URL);
await db.connect();
await db.query(TABLE);
// This build may read what the last one could not.
for (const { key } of (await db.query("SELECT DISTINCT key FROM receipts_waiting")).rows) {
  await db.query("BEGIN");
  await drain(db, key);
  await db.query("COMMIT");
}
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
  try {
    const { id, type, version, key } = readEnvelope(message.headers);
    await db.query("BEGIN");
    const store = "INSERT INTO receipts_waiting (key, id, type, version, payload) VALUES ($1, $2, $3, $4, $5)";
    await db.query(store, [key, id, type, version, Buffer.from(message.data)]);
    await drain(db, key);
    await db.query("COMMIT");
  } catch (error) {
    if (!(error instanceof MalformedEnvelope)) throw error;
    console.warn(`a message is no event: ${error.message}`);
  }
  message.ack();
}
