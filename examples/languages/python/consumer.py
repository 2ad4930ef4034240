import logging
import os

import events
import pika
import psycopg

NAME = "receipts"
# Events wait here while the first of their key cannot be read.
TABLE = """CREATE TABLE IF NOT EXISTS receipts_waiting (
    key text, place bigserial, id uuid, type text, version bigint, payload bytea, PRIMARY KEY (key, place))"""


def handle(db: psycopg.Connection, key: str, event: events.Event) -> None:
    match event.data:
        case events.OrderPlacedV1(total=cents):
            pass
        case events.OrderPlacedV2(total=total):
            cents = total.cents
        case _:
            return
    db.execute("INSERT INTO receipts (order_id, cents) VALUES (%s, %s)", (key, cents))


def drain(db: psycopg.Connection, key: str) -> None:
    first = "SELECT place, id, type, version, payload FROM receipts_waiting WHERE key = %s ORDER BY place LIMIT 1 FOR UPDATE"
    while row := db.execute(first, (key,)).fetchone():
        place, event_id, name, version, payload = row
        try:
            event = events.decode(name, version, payload)
        except events.UnknownType:
            event = None
        except events.DecodeError as error:
            logging.warning("event %s holds its key: %s", event_id, error)
            return
        claim = "INSERT INTO outbox_inbox (consumer, event_id) VALUES (%s, %s) ON CONFLICT DO NOTHING"
        if event and db.execute(claim, (NAME, event_id)).rowcount == 1:
            handle(db, key, event)
        # It fails if a statement of the handler has failed.
        db.execute("DELETE FROM receipts_waiting WHERE key = %s AND place = %s", (key, place))


def receive(db: psycopg.Connection, headers: dict[str, object], payload: bytes) -> None:
    try:
        envelope = events.read_envelope(headers)
    except events.MalformedEnvelope as error:
        logging.warning("a message is no event: %s", error)
        return
    with db.transaction():
        store = "INSERT INTO receipts_waiting (key, id, type, version, payload) VALUES (%s, %s, %s, %s, %s)"
        db.execute(store, (envelope.key, envelope.id, envelope.type, envelope.version, payload))
        drain(db, envelope.key)


def main() -> None:
    db = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
    db.execute(TABLE)
    # This build may read what the last one could not.
    for (key,) in db.execute("SELECT DISTINCT key FROM receipts_waiting").fetchall():
        with db.transaction():
            drain(db, key)
    channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
    # One active instance, with one message at a time, keeps the order.
    # A quorum queue, which a broker may make by default, would drop a message that has failed 20 times.
    arguments: dict[str, bool | str] = {"x-queue-type": "classic", "x-single-active-consumer": True}
    channel.queue_declare(NAME, durable=True, arguments=arguments)
    channel.queue_bind(NAME, "amq.topic", "outbox.event.order")
    channel.basic_qos(prefetch_count=1)
    # An error ends the process. The transaction rolls back, and the message comes again.
    for method, properties, payload in channel.consume(NAME):
        assert method and method.delivery_tag and properties and payload is not None
        receive(db, dict(properties.headers or {}), payload)
        channel.basic_ack(method.delivery_tag)


if __name__ == "__main__":
    main()
