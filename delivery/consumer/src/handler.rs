//! What the application implements.

use outbox_runtime::{Connection, Events, Received};

/// Any error. `?` makes one.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What a service does with each event.
pub trait Handler: Send + Sync + 'static {
    /// What its claims and parked events are stored under, and its group, queue or durable on the broker. It has up to
    /// 200 ASCII letters, digits, `-` and `_`. Under a new name, every event that the broker holds is handled again.
    const NAME: &'static str;

    /// The headers that the events which it writes take over from the event that it handles, such as `["tenant"]`.
    ///
    /// Besides those, they get `causation-id`, which is that event's id, and its `correlation-id`, or else its id again.
    const INHERIT: &'static [&'static str] = &[];

    /// `sqlx::PgConnection`, `sqlx::MySqlConnection` or `sqlx::SqliteConnection`.
    type Connection: Connection + 'static;
    /// An event or an `EventSet`. Events of other types, or of other aggregates, are skipped.
    type Event: Events + Send;

    /// Runs inside the transaction that claims the event. `next.enqueue_on(db)` publishes in the same one.
    ///
    /// An error or a panic rolls back. So it may run more than once for an event, and only what it does through `db`
    /// happens once. It must neither end that transaction nor block the thread; savepoints are fine.
    fn handle(
        &self,
        db: &mut Self::Connection,
        received: Received<Self::Event>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;
}

/// A handler's error that no retry would mend. Its event is parked at once: `return Err(Permanent(error).into())`.
#[derive(Debug)]
pub struct Permanent<E>(pub E);

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct PermanentError(BoxError);

impl<E: Into<BoxError>> From<Permanent<E>> for BoxError {
    fn from(Permanent(error): Permanent<E>) -> Self {
        Box::new(PermanentError(error.into()))
    }
}
