//! The trait that every event version implements.

use schemars::Schema;
use schemars::generate::SchemaSettings;

use crate::database::BoxFuture;
use crate::probe::Wire;
use crate::{Connection, Decode, DecodeError, EnqueueError, EventId, PartitionKey, Row, Transaction, enqueue};

/// One version of an event contract. Implement it with [the derive](macro@crate::OutboxEvent) only.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event",
    label = "add `#[derive(OutboxEvent)]` to this type"
)]
pub trait OutboxEvent: Sized {
    /// The name on the wire, which every version shares.
    const EVENT_TYPE: &'static str;
    /// The version, from 1.
    const VERSION: u32;
    /// Picks the destination. With the key, it is the scope of ordering.
    const AGGREGATE: &'static str;
    #[doc(hidden)]
    const __DOUBTFUL: bool = false;
    #[doc(hidden)]
    const __DECODE_ONLY: bool = false;
    #[doc(hidden)]
    const __PAYLOAD_LIMIT: Option<usize> = None;

    /// Events with the same aggregate and key are delivered in commit order.
    fn partition_key(&self) -> PartitionKey;

    /// The draft 2020-12 JSON Schema of what this version writes.
    fn schema() -> Schema {
        Self::__describe(SchemaSettings::draft2020_12().for_serialize())
    }

    /// The event as a row of the `outbox` table: to add headers, to batch it, or for another driver.
    fn to_row(&self) -> Result<Row, EnqueueError>
    where
        Self: Writable,
    {
        Row::new(self)
    }

    /// Inserts the event with one statement, so that it commits with `tx` or not at all.
    ///
    /// Return the error, so that `tx` is dropped and rolls back.
    // The compiler quotes the next line when it is given a pool, so the remedy has to be on it.
    #[rustfmt::skip]
    fn enqueue<'t>(&self, tx: &'t mut dyn Transaction) -> Enqueuing<'t> // write `let mut tx = pool.begin().await?;` and pass `&mut tx`
    where
        Self: Writable,
    {
        enqueue::one(self.to_row(), tx.driver())
    }

    /// As [`enqueue`](Self::enqueue), for code that passes a connection about. It fails with
    /// [`EnqueueError::NoTransaction`] unless sqlx has begun a transaction on it.
    fn enqueue_on<'t>(&self, connection: &'t mut dyn Connection) -> Enqueuing<'t>
    where
        Self: Writable,
    {
        enqueue::one(self.to_row(), connection.driver())
    }

    #[doc(hidden)]
    fn __row(&self) -> Result<Row, EnqueueError> {
        if Self::__DECODE_ONLY {
            Err(EnqueueError::DecodeOnly { event_type: Self::EVENT_TYPE })
        } else {
            Row::new(self)
        }
    }

    #[doc(hidden)]
    fn __write(&self) -> serde_json::Result<String>;

    #[doc(hidden)]
    fn __read(payload: &[u8]) -> Result<Self, DecodeError>;

    #[doc(hidden)]
    fn __describe(settings: SchemaSettings) -> Schema;

    #[doc(hidden)]
    fn __id(&self) -> Option<Wire> {
        None
    }

    #[doc(hidden)]
    fn __occurred_at(&self) -> Option<[Wire; 2]> {
        None
    }

    #[doc(hidden)]
    fn __decode(version: u32, payload: &[u8]) -> Result<Self, DecodeError> {
        crate::decode::version(version, payload)
    }

    #[doc(hidden)]
    fn __decode_earlier(version: u32, _payload: &[u8]) -> Result<Self, DecodeError> {
        Err(DecodeError::retired(Self::EVENT_TYPE, version))
    }
}

/// What a stream of the event store holds: one [`OutboxEvent`], or an [`EventSet`](crate::EventSet). Implement it with
/// those derives only.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an event or a set of events",
    label = "derive `OutboxEvent` on a struct, or `EventSet` on an enum"
)]
pub trait Events: Decode {
    #[doc(hidden)]
    fn __to_row(&self) -> Result<Row, EnqueueError>;
}

#[diagnostic::do_not_recommend]
impl<E: OutboxEvent> Events for E {
    fn __to_row(&self) -> Result<Row, EnqueueError> {
        self.__row()
    }
}

pub(crate) type Enqueuing<'t> = BoxFuture<'t, Result<EventId, EnqueueError>>;

/// A version that may still be enqueued: any that is not marked `decode_only`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is marked `decode_only`, so it cannot be written",
    label = "enqueue the newest version of this event instead"
)]
pub trait Writable {}

#[doc(hidden)]
pub const fn same(left: &str, right: &str) -> bool {
    let (mut left, mut right) = (left.as_bytes(), right.as_bytes());
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) {
        if *a != *b {
            return false;
        }
        (left, right) = (left_rest, right_rest);
    }
    left.is_empty() && right.is_empty()
}

#[doc(hidden)]
pub const fn repeats(names: &[&str], index: usize) -> bool {
    let mut earlier = 0;
    while earlier < index && !same(names[earlier], names[index]) {
        earlier += 1;
    }
    earlier < index
}
