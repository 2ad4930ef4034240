//! Folding a stream, and reading its history.

use std::time::SystemTime;

use outbox_runtime::__private::{BoxFuture, Driver};
use outbox_runtime::Connection;

use super::Store;
use crate::aggregate::{Aggregate, stream_of};
use crate::database;
use crate::database::events::PAGE_EVENTS;
use crate::encryption::codec::{decode, decode_payloads};
use crate::encryption::keyring::Keyring;
use crate::error::Error;
use crate::pool::Pool;
use crate::recorded::{Recorded, Stream};

/// An aggregate's state.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Loaded<A> {
    /// The fold of the events.
    pub state: A,
    /// How many there were: what the next append expects. A stream that does not exist has 0.
    pub version: u64,
}

/// A point in a stream's past. The state there is always the fold of a prefix of the stream.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum AsOf {
    /// After this many events.
    Version(u64),
    /// Just before the first event that occurred after this time.
    Time(SystemTime),
    /// Just before the first event that the database took after this time: what was known then.
    RecordedTime(SystemTime),
}

impl AsOf {
    const NOW: Self = Self::Version(u64::MAX);

    fn includes(self, event: &Recorded<()>) -> bool {
        match self {
            Self::Version(version) => event.stream_version <= version,
            Self::Time(time) => event.occurred_at <= time,
            Self::RecordedTime(time) => event.recorded_at <= time,
        }
    }
}

impl<P: Pool> Store<P> {
    /// The current state. It is read a page at a time, and an event that cannot be read is an error.
    pub fn load<A: Aggregate>(
        &self,
        key: impl ToString,
    ) -> BoxFuture<'_, Result<Loaded<A>, Error>> {
        let key = key.to_string();
        Box::pin(async move {
            self.load_current(self.pool.__any().__acquire().await?.driver(), &key, true)
                .await
        })
    }

    /// As [`load`](Self::load), on your own transaction, whose appends it sees. It uses snapshots, and saves none.
    ///
    /// On SQLite, begin a transaction that goes on to append with `BEGIN IMMEDIATE`.
    pub fn load_on<'t, A: Aggregate>(
        &'t self,
        tx: &'t mut dyn Connection,
        key: impl ToString,
    ) -> BoxFuture<'t, Result<Loaded<A>, Error>> {
        let key = key.to_string();
        Box::pin(async move { self.load_current(tx.driver(), &key, false).await })
    }

    /// The state as it was, by today's fold. It uses no snapshot.
    pub fn load_as_of<A: Aggregate>(
        &self,
        key: impl ToString,
        as_of: AsOf,
    ) -> BoxFuture<'_, Result<Loaded<A>, Error>> {
        let key = key.to_string();
        Box::pin(async move {
            let mut connection = self.pool.__any().__acquire().await?;
            self.fold(
                connection.driver(),
                &key,
                Loaded::default(),
                as_of,
                &mut Keyring::default(),
            )
            .await
        })
    }

    /// The next events after a version, for an audit: up to 1,000, or about 4 MB. Start after 0, and call it again
    /// after the last `stream_version` until it gives none.
    pub fn history<A: Aggregate>(
        &self,
        key: impl ToString,
        after: u64,
    ) -> BoxFuture<'_, Result<Vec<Recorded<A::Event>>, Error>> {
        let key = key.to_string();
        Box::pin(async move {
            let mut connection = self.pool.__any().__acquire().await?;
            let stream = stream_of::<A>(&key);
            let page = database::on(connection.driver())?
                .stream_page(stream, after, u64::MAX)
                .await?;
            let decoded = decode(
                &page.events,
                &mut Keyring::default(),
                &self.keys,
                connection.driver(),
            )
            .await?;
            page.events
                .into_iter()
                .zip(decoded)
                .map(|(stored, decoded)| stored.with(decoded))
                .collect()
        })
    }

    pub(super) async fn load_current<A: Aggregate>(
        &self,
        driver: &mut dyn Driver,
        key: &str,
        saves: bool,
    ) -> Result<Loaded<A>, Error> {
        let keyring = &mut Keyring::default();
        let Some(snapshots) = A::snapshots() else {
            return self
                .fold(driver, key, Loaded::default(), AsOf::NOW, keyring)
                .await;
        };
        let stream = stream_of::<A>(key);
        let (state, version) = snapshots
            .read(driver, stream, keyring, &self.keys)
            .await?
            .unwrap_or_default();
        let start = Loaded { state, version };
        let due = start.version.saturating_add(snapshots.every);
        let loaded = self.fold(driver, key, start, AsOf::NOW, keyring).await?;
        if saves && loaded.version >= due {
            let saving = snapshots.save(driver, stream, &loaded.state, loaded.version, keyring);
            if let Err(error) = saving.await {
                tracing::warn!(aggregate = A::NAME, %error, "cannot save a snapshot; loads stay correct, but slower");
            }
        }
        Ok(loaded)
    }

    async fn fold<A: Aggregate>(
        &self,
        driver: &mut dyn Driver,
        key: &str,
        mut loaded: Loaded<A>,
        as_of: AsOf,
        keyring: &mut Keyring,
    ) -> Result<Loaded<A>, Error> {
        let stream = stream_of::<A>(key);
        let last = if let AsOf::Version(version) = as_of {
            version
        } else {
            u64::MAX
        };
        loop {
            if matches!(as_of, AsOf::Version(_))
                && let Some(events) = self
                    .decoded_payloads::<A>(driver, stream, (loaded.version, last), keyring)
                    .await?
            {
                for event in &events {
                    loaded.state.apply(event);
                }
                loaded.version += events.len() as u64;
                if (events.len() as u64) < PAGE_EVENTS {
                    return Ok(loaded);
                }
                continue;
            }
            let mut page = database::on(driver)?
                .stream_page(stream, loaded.version, last)
                .await?;
            let wanted = page
                .events
                .iter()
                .take_while(|event| as_of.includes(&event.recorded))
                .count();
            let goes_on = page.is_full && wanted == page.events.len();
            page.events.truncate(wanted);
            let decoded = decode(&page.events, keyring, &self.keys, driver).await?;
            for (stored, decoded) in page.events.into_iter().zip(decoded) {
                loaded.state.apply(&stored.with(decoded)?.event);
                loaded.version += 1;
            }
            if !goes_on {
                return Ok(loaded);
            }
        }
    }

    /// The quick way to read a page. `None` if it must be read whole.
    async fn decoded_payloads<A: Aggregate>(
        &self,
        driver: &mut dyn Driver,
        stream: Stream<'_>,
        (after, last): (u64, u64),
        keyring: &mut Keyring,
    ) -> Result<Option<Vec<A::Event>>, Error> {
        let page = database::on(driver)?.payloads(stream, after, last).await?;
        let Some(payloads) = page.split() else {
            return Ok(None);
        };
        decode_payloads(&payloads, keyring, &self.keys, driver).await
    }
}
