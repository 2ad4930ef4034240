//! The trait that every event version implements.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::SystemTime;

use schemars::Schema;
use schemars::generate::SchemaSettings;
use uuid::Uuid;

use crate::decode::{Decode, unknown_type};
use crate::decode_error::DecodeError;
use crate::downcast::{self, Form};
use crate::driver::asynchronous::AsyncTransaction;
use crate::driver::blocking::BlockingTransaction;
use crate::driver::{Connection, Transaction};
use crate::enqueue::{self, Enqueuing};
use crate::enqueue_error::EnqueueError;
use crate::id::EventId;
use crate::key::{KeyFault, PartitionKey};
use crate::probe::Wire;
use crate::row::{Row, payload_limit};
use crate::schedule;
use crate::time::{format_time, parse_time};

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
    const __DENIES_UNKNOWN: bool = false;
    #[doc(hidden)]
    const __PAYLOAD_LIMIT: Option<usize> = None;

    /// Events with the same aggregate and key are delivered in commit order.
    fn partition_key(&self) -> PartitionKey;

    /// The draft 2020-12 JSON Schema of what this version writes.
    fn schema() -> Schema {
        Self::__describe(SchemaSettings::draft2020_12().for_serialize())
    }

    /// The event as a row of the `outbox` table: to add headers, or to batch it.
    fn to_row(&self) -> Result<Row, EnqueueError>
    where
        Self: Writable,
    {
        checked_row(self)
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

    /// As [`enqueue`](Self::enqueue), with tokio-postgres, SeaORM, diesel-async or an [`Executor`](crate::Executor).
    ///
    /// Diesel's connection fails with [`EnqueueError::NoTransaction`] outside `transaction`. Pass it as `&mut *conn` to
    /// use it again afterwards.
    fn enqueue_in<'t, Via>(&self, tx: impl AsyncTransaction<'t, Via>) -> Enqueuing<'t>
    where
        Self: Writable,
    {
        enqueue::one_in(self.to_row(), tx)
    }

    /// As [`enqueue_in`](Self::enqueue_in), with Diesel or rusqlite. It needs no async runtime.
    fn enqueue_blocking<Via>(
        &self,
        tx: impl BlockingTransaction<Via>,
    ) -> Result<EventId, EnqueueError>
    where
        Self: Writable,
    {
        self.to_row()?.enqueue_blocking(tx)
    }

    /// As [`enqueue`](Self::enqueue), but the event enters the outbox at the time `at`, by the database's clock, unless
    /// it is [cancelled](crate::cancel) by then. A time in the past is due now.
    fn schedule<'t>(&self, tx: &'t mut dyn Transaction, at: impl Into<SystemTime>) -> Enqueuing<'t>
    where
        Self: Writable,
    {
        schedule::one(self.to_row(), tx.driver(), at.into())
    }

    /// As [`schedule`](Self::schedule), where [`enqueue_on`](Self::enqueue_on) is used.
    fn schedule_on<'t>(
        &self,
        connection: &'t mut dyn Connection,
        at: impl Into<SystemTime>,
    ) -> Enqueuing<'t>
    where
        Self: Writable,
    {
        schedule::one(self.to_row(), connection.driver(), at.into())
    }

    /// As [`schedule`](Self::schedule), where [`enqueue_in`](Self::enqueue_in) is used.
    fn schedule_in<'t, Via>(
        &self,
        tx: impl AsyncTransaction<'t, Via>,
        at: impl Into<SystemTime>,
    ) -> Enqueuing<'t>
    where
        Self: Writable,
    {
        schedule::one_in(self.to_row(), tx, at.into())
    }

    /// As [`schedule`](Self::schedule), where [`enqueue_blocking`](Self::enqueue_blocking) is used.
    fn schedule_blocking<Via>(
        &self,
        tx: impl BlockingTransaction<Via>,
        at: impl Into<SystemTime>,
    ) -> Result<EventId, EnqueueError>
    where
        Self: Writable,
    {
        self.to_row()?.schedule_blocking(tx, at)
    }

    #[doc(hidden)]
    fn __row(&self) -> Result<Row, EnqueueError> {
        if Self::__DECODE_ONLY {
            Err(EnqueueError::DecodeOnly {
                event_type: Self::EVENT_TYPE,
            })
        } else {
            checked_row(self)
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
    fn __older_forms(&self) -> Vec<Form> {
        Vec::new()
    }

    #[doc(hidden)]
    fn __decode(version: u32, payload: &[u8]) -> Result<Self, DecodeError> {
        match version.cmp(&Self::VERSION) {
            Ordering::Equal => Self::__read(payload),
            Ordering::Less => match downcast::newer_form(payload, version, Self::VERSION) {
                Some((newer, form)) if newer == Self::VERSION => Self::__read(form),
                Some((newer, form)) => Self::__decode_earlier(newer, form),
                None => Self::__decode_earlier(version, payload),
            },
            Ordering::Greater => Err(DecodeError::newer(Self::EVENT_TYPE, version, Self::VERSION)),
        }
    }

    #[doc(hidden)]
    fn __decode_earlier(version: u32, _payload: &[u8]) -> Result<Self, DecodeError> {
        Err(DecodeError::retired(Self::EVENT_TYPE, version))
    }
}

#[diagnostic::do_not_recommend]
impl<E: OutboxEvent> Decode for E {
    fn decode(event_type: &str, version: u32, payload: &[u8]) -> Result<Self, DecodeError> {
        if event_type == E::EVENT_TYPE {
            E::__decode(version, payload)
        } else {
            unknown_type(event_type, version, payload)
        }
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
    const __MEMBERS: &[Member];

    #[doc(hidden)]
    fn __to_row(&self) -> Result<Row, EnqueueError>;
}

#[diagnostic::do_not_recommend]
impl<E: OutboxEvent> Events for E {
    const __MEMBERS: &[Member] = &[Member {
        event_type: E::EVENT_TYPE,
        version: E::VERSION,
        aggregate: E::AGGREGATE,
    }];

    fn __to_row(&self) -> Result<Row, EnqueueError> {
        self.__row()
    }
}

/// One event of a set, in the newest version that the set reads.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub event_type: &'static str,
    pub version: u32,
    pub aggregate: &'static str,
}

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

#[doc(hidden)]
pub fn checked_row<E: OutboxEvent>(event: &E) -> Result<Row, EnqueueError> {
    let event_type = E::EVENT_TYPE;
    let payload = event.__write().map_err(|error| EnqueueError::Serialize {
        event_type,
        source: error.into(),
    })?;
    if downcast::has_member(&payload) {
        let source = <serde_json::Error as serde::ser::Error>::custom(
            "`$outbox` is reserved for newer versions: give that field or key another name",
        );
        return Err(EnqueueError::Serialize {
            event_type,
            source: source.into(),
        });
    }
    let limit = E::__PAYLOAD_LIMIT.unwrap_or_else(payload_limit);
    if payload.len() > limit {
        return Err(EnqueueError::PayloadTooLarge {
            event_type,
            size: payload.len(),
            limit,
        });
    }
    E::__read(payload.as_bytes()).map_err(|source| EnqueueError::Unreadable { source })?;
    let key = event
        .partition_key()
        .checked()
        .map_err(|fault| match fault {
            KeyFault::Empty => EnqueueError::EmptyKey { event_type },
            KeyFault::Invalid(reason) => EnqueueError::InvalidKey { event_type, reason },
        })?;
    let own_id = event.__id();
    let own = Form::of::<E>(key, payload);
    let shared =
        downcast::share(&own, &event.__older_forms()).filter(|(_, message)| message.len() <= limit);
    let ((version, payload), true_form) = match shared {
        Some(shared) => (shared, Some((own.version, own.payload))),
        None => ((own.version, own.payload), None),
    };
    let row = Row {
        has_own_id: own_id.is_some(),
        id: id(own_id).ok_or(EnqueueError::InvalidId { event_type })?,
        aggregate: E::AGGREGATE,
        key: own.key,
        event_type,
        version,
        payload,
        true_form,
        occurred_at: time(event.__occurred_at()).ok_or(EnqueueError::InvalidTime { event_type })?,
        headers: BTreeMap::new(),
    };
    crate::trace::headers()
        .into_iter()
        .try_fold(row, |row, (name, value)| row.with_header(name, value))
}

fn id(field: Option<Wire>) -> Option<EventId> {
    match field {
        Some(field) => field.parse::<String>()?.parse().ok(),
        None => Some(Uuid::now_v7().into()),
    }
}

fn time(field: Option<[Wire; 2]>) -> Option<String> {
    let Some(forms) = field else {
        return format_time(SystemTime::now());
    };
    let read = |form: &Wire| {
        form.parse::<String>()
            .map_or_else(|| system_time(form), |text| parse_time(&text))
    };
    format_time(forms.iter().find_map(read)?)
}

/// serde would take any array of two numbers for a `SystemTime` too.
fn system_time(form: &Wire) -> Option<SystemTime> {
    form.0
        .as_ref()
        .filter(|json| json.starts_with('{'))
        .and_then(|_| form.parse())
}
