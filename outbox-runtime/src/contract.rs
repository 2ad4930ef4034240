//! The trait that every event version implements.

use std::cmp::Ordering;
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
use crate::headers::Headers;
use crate::id::EventId;
use crate::key::{KeyFault, PartitionKey};
use crate::member::Member;
use crate::probe::Wire;
use crate::row::{Row, payload_limit};
use crate::schedule;
use crate::time::{format_time, parse_time};
use crate::writing::writing_methods;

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
    const __UNORDERED: bool = false;
    /// The oldest version that it reads.
    #[doc(hidden)]
    const __OLDEST: u32 = Self::VERSION;
    #[doc(hidden)]
    const __PAYLOAD_LIMIT: Option<usize> = None;

    /// Events with the same aggregate and key are delivered in commit order. It is empty for an `unordered` event, whose
    /// row has its id as the key.
    fn partition_key(&self) -> PartitionKey;

    /// The draft 2020-12 JSON Schema of what this version writes.
    fn schema() -> Schema {
        Self::__describe(SchemaSettings::draft2020_12().for_serialize())
    }

    writing_methods!();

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

    /// As `decode`. A set reaches its members through this trait alone, so that a wrong type in it is one error.
    #[doc(hidden)]
    fn __decode_member(
        event_type: &str,
        version: u32,
        payload: &[u8],
    ) -> Result<Self, DecodeError> {
        Self::decode(event_type, version, payload)
    }
}

/// An enum of events, which is written as the event that it holds. Implement it with
/// [the derive](macro@crate::EventSet) only.
///
/// Writing a member that is marked `decode_only` fails with [`EnqueueError::DecodeOnly`].
pub trait EventSet: Events {
    writing_methods!();
}

#[diagnostic::do_not_recommend]
impl<E: OutboxEvent> Events for E {
    const __MEMBERS: &[Member] = &[Member {
        event_type: E::EVENT_TYPE,
        version: E::VERSION,
        oldest: E::__OLDEST,
        aggregate: E::AGGREGATE,
    }];

    fn __to_row(&self) -> Result<Row, EnqueueError> {
        self.__row()
    }
}

/// A version that may still be enqueued: any that is not marked `decode_only`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is marked `decode_only`, so it cannot be written",
    label = "enqueue the newest version of this event instead"
)]
pub trait Writable {}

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
    let key = match event.partition_key().checked() {
        Ok(key) => key,
        Err(_) if E::__UNORDERED => String::new(),
        Err(KeyFault::Empty) => return Err(EnqueueError::EmptyKey { event_type }),
        Err(KeyFault::Invalid(reason)) => {
            return Err(EnqueueError::InvalidKey { event_type, reason });
        }
    };
    let own_id = event.__id();
    let own = Form::of::<E>(key, payload);
    let shared =
        downcast::share(&own, &event.__older_forms()).filter(|(_, message)| message.len() <= limit);
    let ((version, payload), true_form) = match shared {
        Some(shared) => (shared, Some((own.version, own.payload))),
        None => ((own.version, own.payload), None),
    };
    let has_own_id = own_id.is_some();
    let id = id(own_id).ok_or(EnqueueError::InvalidId { event_type })?;
    let row = Row {
        has_own_id,
        id,
        aggregate: E::AGGREGATE,
        key: if E::__UNORDERED {
            id.to_string()
        } else {
            own.key
        },
        event_type,
        version,
        payload,
        true_form,
        occurred_at: time(event.__occurred_at()).ok_or(EnqueueError::InvalidTime { event_type })?,
        headers: Headers::for_event(event_type)?,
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
