import os

import events
import pika
import psycopg

NAME = "receipts"


def handle(db: psycopg.Connection, key: str, event: events.Event) -> None:
    match event.data:
        case events.OrderPlacedV1(total=cents):
            pass
        case events.OrderPlacedV2(total=total):
            cents = total.cents
        case _:
            return
    db.execute("INSERT INTO receipts (order_id, cents) VALUES (%s, %s)", (key, cents))


def receive(db: psycopg.Connection, envelope: events.Envelope, payload: bytes) -> None:
    try:
        event = events.decode(envelope.type, envelope.version, payload)
    except events.UnknownType:
        return
    with db.transaction():
        claim = "INSERT INTO outbox_inbox (consumer, event_id) VALUES (%s, %s) ON CONFLICT DO NOTHING"
        if db.execute(claim, (NAME, envelope.id)).rowcount == 1:
            handle(db, envelope.key, event)
        if db.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            raise RuntimeError("a statement of the handler has failed")


def main() -> None:
    db = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True)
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
        receive(db, events.read_envelope(properties.headers), payload)
        channel.basic_ack(method.delivery_tag)


if __name__ == "__main__":
    main()
