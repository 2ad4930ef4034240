//! The insert, and what can go wrong with it.

use std::error::Error;

use sha2::{Digest, Sha256};

use crate::contract::Enqueuing;
use crate::database::Driver;
use crate::{Connection, DatabaseError, DecodeError, Dialect, Row, Transaction};

/// Inserts events of any types with one statement. They are delivered in this order.
pub async fn enqueue_all(tx: &mut dyn Transaction, rows: &[Row]) -> Result<(), EnqueueError> {
    insert(rows, tx.driver()).await
}

/// As [`enqueue_all`], on a connection. It fails unless sqlx has begun a transaction on it.
pub async fn enqueue_all_on(connection: &mut dyn Connection, rows: &[Row]) -> Result<(), EnqueueError> {
    insert(rows, connection.driver()).await
}

/// Why an event was not enqueued. Every kind but [`Database`](Self::Database) is found before any SQL runs.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields' names say what they hold")]
pub enum EnqueueError {
    /// `Serialize` failed, or a float is NaN or infinite.
    #[error("{event_type} cannot be written as JSON: {source}; correct the value")]
    #[non_exhaustive]
    Serialize { event_type: &'static str, source: Box<dyn Error + Send + Sync> },
    /// The type refuses the JSON that it wrote, so no consumer could read it.
    #[error("the event was not enqueued, because its own type cannot read it back: {source}")]
    #[non_exhaustive]
    Unreadable { source: DecodeError },
    /// The payload is past the limit.
    #[error(
        "{event_type} has a payload of {size} bytes, past the limit of {limit}: store large data elsewhere and \
         send a reference, or raise the limit with `#[outbox(payload_limit = …)]` if the broker allows more"
    )]
    #[non_exhaustive]
    PayloadTooLarge { event_type: &'static str, size: usize, limit: usize },
    /// The partition key is the empty string.
    #[error("{event_type} has an empty partition key: give its `#[outbox(key)]` field a value")]
    #[non_exhaustive]
    EmptyKey { event_type: &'static str },
    /// The partition key is too long, holds NUL, or is neither a string nor an integer.
    #[error("the partition key of {event_type} {reason}: use a short identifier as the key")]
    #[non_exhaustive]
    InvalidKey { event_type: &'static str, reason: &'static str },
    /// The `#[outbox(id)]` field is not a UUID.
    #[error("the `#[outbox(id)]` field of {event_type} is not written as a UUID: use a `Uuid`, or remove the mark")]
    #[non_exhaustive]
    InvalidId { event_type: &'static str },
    /// The `#[outbox(occurred_at)]` field is not a time.
    #[error(
        "the `#[outbox(occurred_at)]` field of {event_type} is not a time in the years 1 to 9999: use \
         `SystemTime`, or a type that is written as RFC 3339 with an offset"
    )]
    #[non_exhaustive]
    InvalidTime { event_type: &'static str },
    /// A header could not be carried by every broker.
    #[error("the header {name:?} of {event_type} {reason}")]
    #[non_exhaustive]
    InvalidHeader { event_type: &'static str, name: String, reason: &'static str },
    /// A member of a set is marked `decode_only`.
    #[error("{event_type} is marked `decode_only`, so it cannot be written: write the event that has replaced it")]
    #[non_exhaustive]
    DecodeOnly { event_type: &'static str },
    /// The connection is not in a transaction.
    #[error("the connection has no open transaction, so the event would commit alone: call `begin()` on it first")]
    NoTransaction,
    /// The database refused the insert.
    #[error("cannot insert into the outbox: {0}")]
    Database(#[from] DatabaseError),
}

impl Dialect {
    /// The statement that enqueues a [`Row`] through any driver. Bind [`Row::parameters`], all as text, and run
    /// it in the business transaction.
    pub fn insert_statement(self) -> &'static str {
        match self {
            Self::Postgres => {
                "INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) \
                 VALUES ($1::text::uuid, $2, $3, $4, $5::text::integer, $6::text::json, $7::text::timestamptz, \
                 $8::text::jsonb)"
            }
            Self::Sqlite => {
                "INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) \
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            }
        }
    }

    /// Takes one parameter: a JSON array that holds each row's parameters.
    fn batch_statement(self) -> &'static str {
        match self {
            Self::Postgres => {
                "INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) \
                 SELECT (r->>0)::uuid, r->>1, r->>2, r->>3, (r->>4)::integer, (r->>5)::json, (r->>6)::timestamptz, \
                 (r->>7)::jsonb FROM (SELECT r::jsonb, n FROM json_array_elements($1::json) WITH ORDINALITY AS a (r, n) \
                 ORDER BY n OFFSET 0) AS batch"
            }
            Self::Sqlite => {
                "INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers) \
                 SELECT value->>0, value->>1, value->>2, value->>3, value->>4, value->>5, value->>6, value->>7 \
                 FROM json_each(?) ORDER BY key"
            }
        }
    }
}

/// With its partition given, PostgreSQL neither checks the row again nor hashes its key.
const CHECKED_INSERT: &str = "\
    INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers, key_partition) \
    VALUES ($1::text::uuid, $2, $3, $4, $5::text::integer, $6::text::json, $7::text::timestamptz, $8::text::jsonb, \
    $9::text::smallint)";

/// A stored format: partitions and the store's shards come from it, and `outbox_partition` repeats it in SQL.
pub fn key_hash(aggregate: &str, key: &str) -> u8 {
    Sha256::new().chain_update(aggregate).chain_update(" ").chain_update(key).finalize()[0]
}

pub(crate) fn one(row: Result<Row, EnqueueError>, driver: &mut dyn Driver) -> Enqueuing<'_> {
    Box::pin(async move {
        let row = row?;
        insert(std::slice::from_ref(&row), driver).await?;
        Ok(row.id())
    })
}

async fn insert(rows: &[Row], driver: &mut dyn Driver) -> Result<(), EnqueueError> {
    if !driver.in_transaction() {
        return Err(EnqueueError::NoTransaction);
    }
    let dialect = driver.dialect();
    match rows {
        [] => 0,
        [row] if dialect == Dialect::Postgres => {
            let partition = key_hash(row.aggregate(), row.key()) % 64;
            let parameters: Vec<_> = row.parameters().into_iter().chain([partition.to_string()]).collect();
            driver.execute(CHECKED_INSERT, &parameters).await?
        }
        [row] => driver.execute(dialect.insert_statement(), &row.parameters()).await?,
        rows => {
            let batch = rows.iter().map(Row::parameters).collect::<serde_json::Value>().to_string();
            driver.execute(dialect.batch_statement(), &[batch]).await?
        }
    };
    Ok(())
}
