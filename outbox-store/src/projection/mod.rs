//! Read models that follow the events.

mod checkpoint;
mod panic;
mod projector;

use std::convert::identity;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use outbox_runtime::{Connection, Decode, DecodeErrorKind};

pub use self::checkpoint::ProjectionStatus;
use self::panic::caught;
pub use self::projector::Projector;
use crate::keys::{Keyring, Keys};
use crate::pool::{parse, pick, rows, texts};
use crate::store::SHREDDED;
use crate::stored::{Page, Stored, decode};
use crate::{Appended, BoxError, BoxFuture, Error, Pool, Recorded, Store};

/// Keeps tables of your own in step with the events.
///
/// Each call gets a connection inside a transaction that also moves the checkpoint, so each event takes effect once.
/// A stream's events come in order. Those of different streams come in the order of their commits, as far as one
/// committed before the other was appended, and except during a build with several workers.
pub trait Projection: Send + Sync + 'static {
    /// What its checkpoint is stored under.
    const NAME: &'static str;
    /// Raise it to build the projection again from history. Give each version its own tables, so that the old one can
    /// serve until [`Store::serving`] names the new one.
    ///
    /// Raise it too when `Event` gains a type, unless every instance is upgraded before the first such event is
    /// appended: an older one would pass over it for all.
    const VERSION: u32 = 1;
    /// Whether it is updated in the transaction of each append. Add it with [`Store::with_inline`]. Change this only
    /// together with the version.
    const INLINE: bool = false;

    /// `sqlx::PgConnection` or `sqlx::SqliteConnection`.
    type Connection: Send;
    /// An event or an `EventSet`. Events of other types are passed over.
    type Event: Decode + Send;

    /// Creates or empties its tables. It runs once for each version, before the first event.
    fn set_up(&self, _db: &mut Self::Connection) -> impl Future<Output = Result<(), BoxError>> + Send {
        async { Ok(()) }
    }

    /// Takes in one event. An error or a panic rolls back, and the event comes again.
    fn apply(
        &self,
        db: &mut Self::Connection,
        event: Recorded<Self::Event>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send;

    /// Removes what it holds of a subject that has been [shredded](Store::shred). It is called again in every build.
    fn forget(
        &self,
        _db: &mut Self::Connection,
        _shredded: &Shredded,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        async { Ok(()) }
    }
}

/// Whom a projection must forget.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shredded {
    /// As it was given to [`Store::shred`].
    pub subject: String,
    /// What came from events with a later `recorded_at` was written since, and may stay. An inline projection, or one
    /// built by several workers, can have such events before it hears of the shred.
    pub at: SystemTime,
}

impl<P: Pool> Store<P> {
    /// Updates a projection in the transaction of each append through this store, and sets it up if it is new.
    ///
    /// Run its [`projector`](Self::projector) too. That brings in the streams that nothing appends to, and appends by
    /// processes that lack the projection.
    pub async fn with_inline<Q: Projection<Connection = P::Connection>>(
        mut self,
        projection: Q,
    ) -> Result<Self, Error> {
        const { assert!(Q::INLINE, "give this projection `const INLINE: bool = true;`") };
        checkpoint::register(&self.pool, &projection, 1).await?;
        self.inline.push(Arc::new(projection));
        Ok(self)
    }

    /// What builds a projection from history, and then keeps it up to date.
    pub fn projector<Q: Projection<Connection = P::Connection>>(&self, projection: Q) -> Projector<P> {
        Projector::new(self.clone(), Arc::new(projection))
    }

    /// Waits until a projection has taken in an append whose transaction has committed.
    pub async fn wait_for<Q: Projection>(&self, appended: &Appended, timeout: Duration) -> Result<(), Error> {
        let sql = "SELECT CAST(count(*) AS text) FROM outbox_events e JOIN outbox_projections p ON p.name = $1 AND p.version = CAST($2 AS bigint) \
                   WHERE aggregatetype = $3 AND aggregateid = $4 AND stream_version = CAST($5 AS bigint) \
                   HAVING max(e.position) <= min(p.position) UNION ALL \
                   SELECT '' FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint) \
                   AND aggregatetype = $3 AND aggregateid = $4 AND stream_version >= CAST($5 AS bigint)";
        let parameters = texts![Q::NAME, Q::VERSION, appended.aggregate, appended.key, appended.version];
        let wait = async {
            let mut pause = Duration::from_millis(2);
            while appended.version > 0
                && self.pool.__lend(false).await?.driver().query(sql, &parameters).await?.is_empty()
            {
                tokio::time::sleep(pause).await;
                pause = (pause * 2).min(Duration::from_millis(50));
            }
            Ok(())
        };
        tokio::time::timeout(timeout, wait).await.unwrap_or(Err(Error::Timeout { name: Q::NAME }))
    }
}

/// A [`Projection`] of any type.
pub(crate) trait Project<C>: Send + Sync {
    fn name(&self) -> &'static str;
    fn version(&self) -> u32;
    fn is_inline(&self) -> bool;
    fn set_up<'a>(&'a self, db: &'a mut C) -> BoxFuture<'a, Result<(), Error>>;
    fn apply<'a>(&'a self, db: &'a mut C, keys: &'a Keys, events: Vec<Stored>) -> BoxFuture<'a, Result<(), Error>>;
}

impl<C: Connection, Q: Projection<Connection = C>> Project<C> for Q {
    fn name(&self) -> &'static str {
        Q::NAME
    }

    fn version(&self) -> u32 {
        Q::VERSION
    }

    fn is_inline(&self) -> bool {
        Q::INLINE
    }

    fn set_up<'a>(&'a self, db: &'a mut C) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async {
            let outcome = caught(async { Projection::set_up(self, db).await }).await.and_then(identity);
            outcome.map_err(|source| Error::Projection { name: Q::NAME, event: None, source })
        })
    }

    fn apply<'a>(&'a self, db: &'a mut C, keys: &'a Keys, events: Vec<Stored>) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let decoded = decode::<Q::Event>(&events, &mut Keyring::default(), keys, db.driver()).await?;
            for (stored, decoded) in events.into_iter().zip(decoded) {
                if stored.aggregate == SHREDDED {
                    let subject: String = serde_json::from_str(&stored.payload).map_err(|_| Error::Damaged)?;
                    let shredded = Shredded { subject, at: stored.recorded.recorded_at };
                    let forgotten = caught(async { self.forget(db, &shredded).await }).await.and_then(identity);
                    forgotten.map_err(|source| Error::Projection { name: Q::NAME, event: None, source })?;
                } else if !decoded.as_ref().is_err_and(|error| error.kind() == DecodeErrorKind::UnknownType) {
                    let event = Some(stored.recorded.id);
                    let recorded = stored.with(decoded)?;
                    let applied =
                        caught(async { Projection::apply(self, db, recorded).await }).await.and_then(identity);
                    applied.map_err(|source| Error::Projection { name: Q::NAME, event, source })?;
                }
            }
            Ok(())
        })
    }
}

/// Gives an inline projection the events of one stream that it has not had. Appends and the projector both come
/// through here, and the stream's mark is locked meanwhile, so neither repeats the other.
pub(crate) async fn apply_stream<C: Connection>(
    projection: &dyn Project<C>,
    keys: &Keys,
    db: &mut C,
    aggregate: &str,
    key: &str,
) -> Result<(), Error> {
    macro_rules! lock_mark {
        ($lock:literal) => {
            concat!(
                "INSERT INTO outbox_applied SELECT name, version, $3, $4, 0 FROM outbox_projections ",
                "WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0 ",
                $lock,
                " ON CONFLICT (name, version, aggregatetype, aggregateid) ",
                "DO UPDATE SET stream_version = outbox_applied.stream_version RETURNING CAST(stream_version AS text)"
            )
        };
    }
    let (name, version) = (projection.name(), projection.version());
    let sql = pick(
        db.driver(),
        lock_mark!(
            "AND pg_advisory_xact_lock_shared('outbox_applied'::regclass::oid::bigint) IS NOT NULL FOR KEY SHARE"
        ),
        lock_mark!(""),
    );
    // Without a row, the projection has been removed.
    let Some([mark]) = rows(db.driver(), sql, &texts![name, version, aggregate, key]).await?.pop() else {
        return Ok(());
    };
    let (mut mark, mut goes_on) = (parse(&mark)?, true);
    while goes_on {
        let page = Page::of_stream(db.driver(), aggregate, key, (mark, u64::MAX)).await?;
        (mark, goes_on) = (mark + page.events.len() as u64, page.is_full);
        projection.apply(db, keys, page.events).await?;
    }
    let sql = "UPDATE outbox_applied SET stream_version = CAST($5 AS bigint) \
               WHERE name = $1 AND version = CAST($2 AS bigint) AND aggregatetype = $3 AND aggregateid = $4";
    db.driver().execute(sql, &texts![name, version, aggregate, key, mark]).await?;
    Ok(())
}
