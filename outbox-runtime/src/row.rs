//! An event as a row of the `outbox` table, checked so that its insert cannot be refused.

use std::borrow::Cow;
use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::enqueue_error::EnqueueError;
use crate::headers::Headers;
use crate::id::EventId;

/// The largest payload, in bytes, unless [`set_payload_limit`] changes it. It leaves room for the key
/// and headers within the 1,000,000 bytes that a Kafka producer sends by default.
pub const DEFAULT_PAYLOAD_LIMIT: usize = 960_000;

/// The columns that a writer gives and that a copy of an event keeps, in the order of [`Row::parameters`].
pub const EVENT_COLUMNS: &str =
    "id, aggregatetype, aggregateid, type, version, payload, occurred_at, headers";

static PAYLOAD_LIMIT: AtomicUsize = AtomicUsize::new(DEFAULT_PAYLOAD_LIMIT);

/// Sets the largest payload that this process enqueues. Keep it below the broker's own limit.
///
/// An event with `#[outbox(payload_limit = …)]` keeps its own, so a library should use that.
pub fn set_payload_limit(bytes: usize) {
    PAYLOAD_LIMIT.store(bytes, Ordering::Relaxed);
}

pub(crate) fn payload_limit() -> usize {
    PAYLOAD_LIMIT.load(Ordering::Relaxed)
}

/// A serialized event with its id, from [`OutboxEvent::to_row`](crate::OutboxEvent::to_row).
///
/// Enqueue it alone or [in a batch](crate::enqueue_all). With another driver, run
/// [`Dialect::insert_statement`](crate::Dialect::insert_statement) with its [`parameters`](Self::parameters).
#[derive(Clone)]
pub struct Row {
    pub(crate) id: EventId,
    pub(crate) has_own_id: bool,
    pub(crate) aggregate: &'static str,
    pub(crate) key: String,
    pub(crate) event_type: &'static str,
    pub(crate) version: u32,
    pub(crate) payload: String,
    /// The event's own version and payload, if `payload` is in an older one.
    pub(crate) true_form: Option<(u32, String)>,
    pub(crate) occurred_at: String,
    pub(crate) headers: Headers,
}

impl Row {
    /// Adds a header that travels with the event, replacing one of the same name in any case.
    ///
    /// A name has up to 128 ASCII letters, digits, `-`, `_` and `.`. A value has no control characters.
    /// All of an event's headers together have up to 16 KiB.
    pub fn with_header(
        mut self,
        name: impl Into<String>,
        value: impl Into<String>,
    ) -> Result<Self, EnqueueError> {
        self.headers
            .insert(self.event_type, name.into(), value.into())?;
        Ok(self)
    }

    /// Rows with the headers of the current scope, which may have begun after the rows were made.
    pub(crate) fn in_scope(rows: &[Self]) -> Result<Cow<'_, [Self]>, EnqueueError> {
        let (scope, mut rows) = (Headers::current(), Cow::Borrowed(rows));
        for index in 0..rows.len() {
            for (name, value) in scope.iter() {
                if rows[index].headers.get(name).is_none() {
                    let row = &mut rows.to_mut()[index];
                    row.headers
                        .insert(row.event_type, name.to_owned(), value.to_owned())?;
                }
            }
        }
        Ok(rows)
    }

    /// The eight text parameters of [`Dialect::insert_statement`](crate::Dialect::insert_statement), in order.
    pub fn parameters(&self) -> [String; 8] {
        [
            self.id.to_string(),
            self.aggregate.to_owned(),
            self.key.clone(),
            self.event_type.to_owned(),
            self.version.to_string(),
            self.payload.clone(),
            self.occurred_at.clone(),
            self.headers
                .iter()
                .collect::<serde_json::Value>()
                .to_string(),
        ]
    }

    /// The column `id`.
    pub fn id(&self) -> EventId {
        self.id
    }

    /// Whether the id comes from a field of the event, and so may have been used before.
    #[doc(hidden)]
    pub fn __has_own_id(&self) -> bool {
        self.has_own_id
    }

    /// The version and the payload with no downcast, as a stream holds them.
    #[doc(hidden)]
    pub fn __true_form(&self) -> (u32, &str) {
        self.true_form
            .as_ref()
            .map_or((self.version, &self.payload), |(version, payload)| {
                (*version, payload)
            })
    }

    /// As [`parameters`](Self::parameters), with that form.
    #[doc(hidden)]
    pub fn __true_parameters(&self) -> [String; 8] {
        let mut parameters = self.parameters();
        if let Some((version, payload)) = &self.true_form {
            (parameters[4], parameters[5]) = (version.to_string(), payload.clone());
        }
        parameters
    }

    /// The column `aggregatetype`.
    pub fn aggregate(&self) -> &str {
        self.aggregate
    }

    /// The column `aggregateid`.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The column `type`.
    pub fn event_type(&self) -> &str {
        self.event_type
    }

    /// The column `version`. With `downcast_to`, it is the oldest version that can read the payload.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The column `payload`, as JSON text.
    pub fn payload(&self) -> &str {
        &self.payload
    }

    /// The column `occurred_at`, as RFC 3339 text in UTC.
    pub fn occurred_at(&self) -> &str {
        &self.occurred_at
    }

    /// The column `headers`, by name.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter()
    }
}

/// Leaves out the payload and the headers' values, which do not belong in logs.
impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row")
            .field("id", &self.id)
            .field("event_type", &self.event_type)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}
