//! The state that a stream folds into.

use outbox_runtime::Events;

use crate::recorded::Stream;
use crate::snapshot::Snapshots;

/// State that is derived from one stream of events, starting from its `Default`.
pub trait Aggregate: Default + Send + 'static {
    /// The `aggregate` of all its events. With a key, it names a stream.
    const NAME: &'static str;
    /// Whether each appended event is also enqueued in the outbox, in the same transaction and under the same id.
    const PUBLISH: bool = false;

    /// An `EventSet` with every event that its streams may hold, or one event.
    type Event: Events + Send + Sync + 'static;

    /// Takes in an event that has happened. It must not fail, and must give the same state every time.
    fn apply(&mut self, event: &Self::Event);

    /// Whether long streams are loaded from a cached state. By default they are not.
    fn snapshots() -> Option<Snapshots<Self>> {
        None
    }
}

pub(crate) fn stream_of<A: Aggregate>(key: &str) -> Stream<'_> {
    Stream {
        aggregate: A::NAME,
        key,
    }
}
