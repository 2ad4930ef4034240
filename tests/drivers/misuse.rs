//! What must not compile. Each mistake is followed by a part of its error.
#![cfg(misuse)]

use outbox_driver_tests::{OrderPlaced, inbox};
use outbox_runtime::{
    EventId, OutboxEvent, enqueue_all_blocking, enqueue_all_in, migrate_blocking, migrate_in,
};

fn sqlx(event: OrderPlaced, pool: &mut sqlx08::PgPool, connection: &mut sqlx08::MySqlConnection) {
    event.enqueue(pool); // is not a transaction, so
    event.enqueue(connection); // is not a transaction, so
    event.enqueue_in(&*pool); // is not a transaction of an asynchronous driver
}

fn sqlx09(event: OrderPlaced, pool: &mut sqlx09::MySqlPool) {
    event.enqueue(pool); // is not a transaction, so
}

fn tokio_postgres(
    event: OrderPlaced,
    id: EventId,
    mut client: tokio_postgres::Client,
    tx: tokio_postgres::Transaction,
) {
    event.enqueue_in(&client); // is not a transaction of an asynchronous driver
    event.enqueue_in(&mut client); // is not a transaction of an asynchronous driver
    inbox().claim_in(&client, id); // is not a transaction of an asynchronous driver
    event.enqueue_blocking(&tx); // is not a transaction of a blocking driver
    migrate_in(&client); // pass `&mut client`
}

fn sea_orm(
    event: OrderPlaced,
    one: sea_orm1::DatabaseConnection,
    two: sea_orm2::DatabaseConnection,
) {
    event.enqueue_in(&one); // begin a transaction and pass `&tx`
    event.enqueue_in(&two); // begin a transaction and pass `&tx`
    enqueue_all_in(&two, &[]); // is not a transaction of an asynchronous driver
}

fn diesel(
    event: OrderPlaced,
    mut blocking: diesel::PgConnection,
    mut other: diesel_async::AsyncPgConnection,
) {
    event.enqueue_in(&mut blocking); // is not a transaction of an asynchronous driver
    event.enqueue_blocking(&mut other); // is not a transaction of a blocking driver
    migrate_blocking(&blocking); // pass `&mut connection` with Diesel
}

fn rusqlite(event: OrderPlaced, id: EventId, mut connection: rusqlite::Connection) {
    event.enqueue_blocking(&connection); // begin a transaction and pass `&tx`
    event.enqueue_blocking(&mut connection); // is not a transaction of a blocking driver
    enqueue_all_blocking(&connection, &[]); // is not a transaction of a blocking driver
    inbox().claim_blocking(&connection, id); // is not a transaction of a blocking driver
}
