//! Read models that follow the events.

pub(crate) mod inline;
pub(crate) mod panic;
pub(crate) mod set_up;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::convert::identity;
use std::time::SystemTime;

use outbox_runtime::__private::BoxFuture;
use outbox_runtime::{Connection, Decode, DecodeError, DecodeErrorKind};

use self::panic::caught;
use crate::database;
use crate::database::checkpoints::ProjectionId;
use crate::encryption::codec::decode;
use crate::encryption::keyring::Keyring;
use crate::encryption::keys::Keys;
use crate::error::{BoxError, Error};
use crate::recorded::{Recorded, SHREDDED, Stored};

/// Keeps tables of your own in step with the events.
///
/// Each call gets a connection inside a transaction that also moves the checkpoint, so each event takes effect once.
/// A stream's events come in order. Those of different streams come in the order of their commits, as far as one
/// committed before the other was appended, and except during a build with several workers.
pub trait Projection: Send + Sync + 'static {
    /// What its checkpoint is stored under.
    const NAME: &'static str;
    /// Raise it to build the projection again from history. Give each version its own tables, so that the old one can
    /// serve until [`Store::serving`](crate::Store::serving) names the new one.
    ///
    /// Raise it too when `Event` gains a type. If this version has passed over such an event, it stops with
    /// [`Error::NeedsRebuild`].
    const VERSION: u32 = 1;
    /// Whether it is updated in the transaction of each append. Add it with [`Store::with_inline`](crate::Store::with_inline). A change of this
    /// needs a new version.
    const INLINE: bool = false;

    /// `sqlx::PgConnection` or `sqlx::SqliteConnection`.
    type Connection: Send;
    /// An event or an `EventSet`. Events of other types are passed over.
    type Event: Decode + Send;

    /// Creates or empties its tables. It runs once for each version, before the first event. Without it there can be no
    /// second version and no rebuild, since that would add to the old rows.
    fn set_up(
        &self,
        _db: &mut Self::Connection,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        IS_DEFAULT.set(true);
        async { Ok(()) }
    }

    /// Takes in one event. An error or a panic rolls back, and the event comes again.
    fn apply(
        &self,
        db: &mut Self::Connection,
        event: Recorded<Self::Event>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Removes what it holds of a subject that has been [shredded](crate::Store::shred). It is called again in every build.
    ///
    /// Without it the projection fails when it asks for a personal value.
    fn forget(
        &self,
        _db: &mut Self::Connection,
        _shredded: &Shredded,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        IS_DEFAULT.set(true);
        async { Ok(()) }
    }
}

thread_local! {
    static IS_DEFAULT: Cell<bool> = const { Cell::new(false) };
}

/// Whether `call` reaches a method that the projection has not written. Its future is dropped, so nothing runs.
fn is_default<F>(call: impl FnOnce() -> F) -> bool {
    IS_DEFAULT.set(false);
    drop(call());
    IS_DEFAULT.get()
}

/// Whom a projection must forget.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shredded {
    /// As it was given to [`Store::shred`](crate::Store::shred).
    pub subject: String,
    /// What came from events with a later `recorded_at` was written since, and may stay. An inline projection, or one
    /// built by several workers, can have such events before it hears of the shred.
    pub at: SystemTime,
}

/// A [`Projection`] of any type.
pub(crate) trait AnyProjection<C>: Send + Sync {
    fn id(&self) -> ProjectionId<'static>;
    fn is_inline(&self) -> bool;
    fn reads(&self, event_type: &str) -> bool;
    fn has_set_up(&self, db: &mut C) -> bool;
    fn set_up<'a>(&'a self, db: &'a mut C) -> BoxFuture<'a, Result<(), Error>>;
    fn apply<'a>(
        &'a self,
        db: &'a mut C,
        keys: &'a Keys,
        events: Vec<Stored>,
    ) -> BoxFuture<'a, Result<(), Error>>;
}

impl<C: Connection, Q: Projection<Connection = C>> AnyProjection<C> for Q {
    fn id(&self) -> ProjectionId<'static> {
        ProjectionId {
            name: Q::NAME,
            version: Q::VERSION,
        }
    }

    fn is_inline(&self) -> bool {
        Q::INLINE
    }

    /// Only a type of the set can be too new for it.
    fn reads(&self, event_type: &str) -> bool {
        Q::Event::decode(event_type, u32::MAX, b"{}")
            .is_err_and(|error| error.kind() == DecodeErrorKind::NewerVersion)
    }

    fn has_set_up(&self, db: &mut C) -> bool {
        !is_default(|| Projection::set_up(self, db))
    }

    fn set_up<'a>(&'a self, db: &'a mut C) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async {
            let outcome = caught(async { Projection::set_up(self, db).await })
                .await
                .and_then(identity);
            outcome.map_err(|source| Error::Projection {
                name: Q::NAME,
                event: None,
                source,
            })
        })
    }

    fn apply<'a>(
        &'a self,
        db: &'a mut C,
        keys: &'a Keys,
        events: Vec<Stored>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let nobody = Shredded {
                subject: String::new(),
                at: SystemTime::UNIX_EPOCH,
            };
            // One that cannot forget gets its personal data sealed.
            let (mut keyring, keys) = if is_default(|| self.forget(db, &nobody)) {
                (Keyring::lenient(), &Keys::none())
            } else {
                (Keyring::default(), keys)
            };
            let decoded = decode::<Q::Event>(&events, &mut keyring, keys, db.driver()).await?;
            let passed_over: BTreeSet<_> = events
                .iter()
                .zip(&decoded)
                .filter(|(stored, decoded)| {
                    stored.recorded.aggregate != SHREDDED && is_unknown(decoded)
                })
                .map(|(stored, _)| stored.event_type.as_str())
                .collect();
            if !passed_over.is_empty() {
                database::on(db.driver())?
                    .record_passed_over(self.id(), passed_over)
                    .await?;
            }
            for (stored, decoded) in events.into_iter().zip(decoded) {
                if stored.recorded.aggregate == SHREDDED {
                    let subject: String =
                        serde_json::from_str(&stored.payload).map_err(|_| Error::Damaged)?;
                    let shredded = Shredded {
                        subject,
                        at: stored.recorded.recorded_at,
                    };
                    let forgotten = caught(async { self.forget(db, &shredded).await })
                        .await
                        .and_then(identity);
                    forgotten.map_err(|source| Error::Projection {
                        name: Q::NAME,
                        event: None,
                        source,
                    })?;
                } else if !is_unknown(&decoded) {
                    let event = Some(stored.recorded.id);
                    let recorded = stored.with(decoded)?;
                    let applied = caught(async { Projection::apply(self, db, recorded).await })
                        .await
                        .and_then(identity);
                    if keyring.watch().has_fired() {
                        return Err(Error::UnsafeProjection {
                            name: Q::NAME,
                            problem: "reads personal data, and a shred could not remove what it keeps: give it a `forget`",
                        });
                    }
                    applied.map_err(|source| Error::Projection {
                        name: Q::NAME,
                        event,
                        source,
                    })?;
                }
            }
            Ok(())
        })
    }
}

fn is_unknown<E>(decoded: &Result<E, DecodeError>) -> bool {
    decoded
        .as_ref()
        .is_err_and(|error| error.kind() == DecodeErrorKind::UnknownType)
}
