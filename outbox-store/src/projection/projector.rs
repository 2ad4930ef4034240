//! Builds a projection from history, and then follows new events.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use outbox_runtime::__private::Instance;
use outbox_runtime::Dialect;
use tokio::task::JoinSet;

use super::checkpoint::{self, Checkpoint};
use super::panic::caught;
use super::{Project, ProjectionStatus, apply_stream};
use crate::pool::{Lent, texts};
use crate::stored::{PAGE_EVENTS, Page, Stored};
use crate::{Error, Pool, Store};

const IDLE_POLL: Duration = Duration::from_millis(50);
const REPORT_EVERY: Duration = Duration::from_secs(1);

type Progress = Arc<dyn Fn(&ProjectionStatus) + Send + Sync>;

/// Runs one projection. Any number of instances may run at once, and any may be killed: the work goes on from the last
/// checkpoint.
#[must_use = "a projector does nothing until it is run"]
pub struct Projector<P: Pool> {
    store: Store<P>,
    projection: Arc<dyn Project<P::Connection>>,
    workers: u32,
    progress: Option<Progress>,
    instance: Arc<Instance>,
}

impl<P: Pool> Projector<P> {
    pub(super) fn new(store: Store<P>, projection: Arc<dyn Project<P::Connection>>) -> Self {
        let instance =
            Arc::new(Instance::numbered(format!("projector {} {}", projection.name(), projection.version())));
        Self { store, projection, workers: 1, progress: None, instance }
    }

    /// Splits the build from history by stream, over 1 to 64 connections. The default is 1.
    ///
    /// Use more only if the projection does not depend on the order between streams. A build that has begun keeps its
    /// number.
    pub fn workers(self, workers: u32) -> Self {
        Self { workers: workers.clamp(1, 64), ..self }
    }

    /// Calls `progress` about once a second, and when [`catch_up`](Self::catch_up) ends.
    pub fn on_progress(self, progress: impl Fn(&ProjectionStatus) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(progress)), ..self }
    }

    /// Gives its metrics the label `projector`. By default the first projector of a projection in a process has none,
    /// and those made while it exists have `2`, `3` and so on.
    pub fn metrics_label(self, label: impl Into<String>) -> Self {
        Self { instance: Arc::new(Instance::labelled(label.into())), ..self }
    }

    /// Returns once the projection has every event that had committed at the call, or at its first failure.
    pub async fn catch_up(&self) -> Result<(), Error> {
        let outcome = self.round(&mut Instant::now()).await;
        self.report(outcome.as_ref().err()).await;
        outcome.map(drop)
    }

    /// Follows the events until `shutdown` completes. A failure or a panic shows in `outbox status`, and is retried for ever.
    pub async fn run_until(&self, shutdown: impl Future<Output = ()>) {
        let follow = async {
            let (mut pause, mut reported_at) = (Duration::ZERO, Instant::now());
            loop {
                let started = Instant::now();
                let outcome = self.round(&mut reported_at).await;
                pause = match &outcome {
                    Ok(true) => Duration::from_millis(2),
                    // Behind an old snapshot even an empty poll is slow, and must not take a whole core.
                    Ok(false) => (pause * 2)
                        .clamp(Duration::from_millis(2), IDLE_POLL)
                        .max(started.elapsed().min(REPORT_EVERY / 5) * 5),
                    Err(error) => {
                        tracing::warn!(projection = self.projection.name(), %error, "a projection is stuck; retrying");
                        (pause * 2).clamp(IDLE_POLL, Duration::from_secs(5))
                    }
                };
                if outcome.is_err() || reported_at.elapsed() >= REPORT_EVERY {
                    self.report(outcome.as_ref().err()).await;
                    reported_at = Instant::now();
                }
                tokio::time::sleep(pause).await;
            }
        };
        tokio::select! {
            () = shutdown => {}
            () = follow => {}
        }
    }

    /// Upcasters and key stores are the user's code too, and may panic.
    async fn round(&self, reported_at: &mut Instant) -> Result<bool, Error> {
        let panicked = |source| Error::Projection { name: self.projection.name(), event: None, source };
        caught(self.reach_head(reported_at)).await.map_err(panicked)?
    }

    /// Goes up to the last event that has committed now. Says whether there was anything to do.
    async fn reach_head(&self, reported_at: &mut Instant) -> Result<bool, Error> {
        let (pool, projection) = (&self.store.pool, &*self.projection);
        let mut head = checkpoint::head(pool.__lend(false).await?.driver()).await?;
        let mut has_worked = false;
        loop {
            let checkpoints = checkpoint::read(pool.__lend(false).await?.driver(), projection).await?;
            let Some((&follower, builders)) = checkpoints.split_first() else {
                checkpoint::register(pool, projection, self.workers).await?;
                continue;
            };
            let is_done = builders.is_empty() && follower.position >= head;
            if matches!(builders, [Checkpoint { workers: 1, position: 0, .. }]) && self.workers > 1 {
                checkpoint::split(pool, projection, self.workers).await?;
            } else if !builders.is_empty() {
                self.build(builders, follower.position).await?;
            } else if !is_done {
                self.step(follower, head).await?;
            }
            if follower.has_error {
                checkpoint::set_error(pool.__lend(false).await?.driver(), projection, "").await?;
            }
            if is_done && !follower.is_built {
                // Much may have been appended during the build, and readers must not go back in time.
                let newest = checkpoint::head(pool.__lend(false).await?.driver()).await?;
                if has_worked && newest > head + PAGE_EVENTS {
                    head = newest;
                    continue;
                }
                checkpoint::set_built(pool.__lend(false).await?.driver(), projection).await?;
            }
            if is_done {
                return Ok(has_worked);
            }
            has_worked = true;
            if reported_at.elapsed() >= REPORT_EVERY {
                self.report(None).await;
                *reported_at = Instant::now();
            }
        }
    }

    /// Lets each builder work until the next report.
    async fn build(&self, builders: &[Checkpoint], last: u64) -> Result<(), Error> {
        let (mut tasks, started) = (JoinSet::new(), Instant::now());
        for mut builder in builders.iter().copied() {
            let (projection, instance) = (Arc::clone(&self.projection), Arc::clone(&self.instance));
            let projector = Self { store: self.store.clone(), projection, workers: 1, progress: None, instance };
            tasks.spawn(async move {
                while builder.position < last
                    && let Some(position) = projector.step(builder, last).await?
                    && started.elapsed() < REPORT_EVERY
                {
                    builder.position = position;
                }
                Ok::<_, Error>(())
            });
        }
        tasks.join_all().await.into_iter().collect::<Result<(), _>>()?;
        checkpoint::dismiss_workers(self.store.pool.__lend(false).await?.driver(), &*self.projection).await
    }

    /// Applies one page, and gives the new position, unless another instance was quicker.
    async fn step(&self, from: Checkpoint, last: u64) -> Result<Option<u64>, Error> {
        let (Store { pool, keys, .. }, projection) = (&self.store, &*self.projection);
        let workers = if from.worker == 0 { 1 } else { from.workers };
        let last = last.min(from.position + PAGE_EVENTS * u64::from(workers));
        let mut page =
            Page::of_log(pool.__lend(false).await?.driver(), from.position, last, from.worker, workers).await?;
        let to = page.events.last().filter(|_| page.is_full).map_or(last, |event| event.position);
        if projection.is_inline() {
            self.apply_streams(std::mem::take(&mut page.events)).await?;
        }
        let mut tx = self.begin().await?;
        if !from.advance(tx.driver(), projection, to).await? {
            return Ok(None);
        }
        projection.apply(tx.connection(), keys, page.events).await?;
        tx.commit().await.map(|()| Some(to))
    }

    /// Brings each stream of these events up to date, unless its appends have done so.
    async fn apply_streams(&self, events: Vec<Stored>) -> Result<(), Error> {
        let (Store { pool, keys, .. }, projection) = (&self.store, &*self.projection);
        let mut seen = HashSet::new();
        let last_of_each = events.iter().rev().filter(|event| seen.insert((&event.aggregate, &event.recorded.key)));
        for Stored { aggregate, recorded, .. } in last_of_each.collect::<Vec<_>>().into_iter().rev() {
            let sql = "SELECT '' FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint) \
                       AND aggregatetype = $3 AND aggregateid = $4 AND stream_version >= CAST($5 AS bigint)";
            let mark =
                texts![projection.name(), projection.version(), aggregate, recorded.key, recorded.stream_version];
            if pool.__lend(false).await?.driver().query(sql, &mark).await?.is_empty() {
                // One transaction for each stream, so that it cannot deadlock with an append to several.
                let mut tx = self.begin().await?;
                apply_stream(projection, keys, tx.connection(), aggregate, &recorded.key).await?;
                tx.commit().await?;
            }
        }
        Ok(())
    }

    async fn begin(&self) -> Result<Lent<P::Connection>, Error> {
        let mut tx = self.store.pool.__lend(true).await?;
        if tx.driver().dialect() == Dialect::Postgres {
            // A frozen instance would keep its locks.
            tx.driver().script("SET LOCAL idle_in_transaction_session_timeout = '30s'").await?;
        }
        Ok(tx)
    }

    fn labels(&self) -> Vec<(&'static str, String)> {
        let (name, version) = (self.projection.name().to_owned(), self.projection.version().to_string());
        [("projection", name), ("version", version)].into_iter().chain(self.instance.label("projector")).collect()
    }

    /// Failing to report is no further failure.
    #[allow(clippy::cast_precision_loss, reason = "a gauge is a float")]
    async fn report(&self, error: Option<&Error>) {
        let (name, version) = (self.projection.name(), self.projection.version());
        let labels = self.labels();
        metrics::gauge!("outbox_projection_failing", &labels).set(u8::from(error.is_some()));
        if let Some(error) = error.map(ToString::to_string)
            && let Ok(mut connection) = self.store.pool.__lend(false).await
        {
            let _ = checkpoint::set_error(connection.driver(), &*self.projection, &error).await;
        }
        let all = self.store.projections().await.unwrap_or_default();
        if let Some(status) = all.iter().find(|status| status.name == name && status.version == version) {
            metrics::gauge!("outbox_projection_lag_events", &labels).set(status.lag as f64);
            self.progress.iter().for_each(|progress| progress(status));
        }
    }
}

impl<P: Pool> fmt::Debug for Projector<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Projector").field("projection", &self.projection.name()).finish_non_exhaustive()
    }
}

#[cfg(all(test, feature = "sqlx09-sqlite"))]
mod tests {
    use outbox_runtime::{Decode, DecodeError};

    use crate::{BoxError, Projection, Recorded, Store};

    struct Idle;

    impl Decode for Idle {
        fn decode(_: &str, _: u32, _: &[u8]) -> Result<Self, DecodeError> {
            Ok(Self)
        }
    }

    impl Projection for Idle {
        const NAME: &str = "idle";
        type Connection = sqlx::SqliteConnection;
        type Event = Self;

        async fn apply(&self, _: &mut Self::Connection, _: Recorded<Self>) -> Result<(), BoxError> {
            Ok(())
        }
    }

    #[tokio::test]
    async fn projectors_of_one_projection_have_their_own_labels() {
        let store = Store::new(sqlx::SqlitePool::connect_lazy("sqlite::memory:").unwrap());
        let labels = |projectors: &[super::Projector<_>]| -> Vec<_> {
            projectors
                .iter()
                .map(|one| one.labels().into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "))
                .collect()
        };
        let all = [store.projector(Idle), store.projector(Idle), store.projector(Idle).metrics_label("eu")];
        assert_eq!(labels(&all), ["idle 1", "idle 1 2", "idle 1 eu"]);
        drop(all);
        assert_eq!(labels(&[store.projector(Idle)]), ["idle 1"]);
    }
}
