//! Builds a projection from history, and then follows new events.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use outbox_runtime::__private::Open;
use outbox_runtime::__private::{Backoff, Instance, ProjectionStatus};
use tokio::task::JoinSet;

use super::Store;
use crate::database;
use crate::database::checkpoints::{Checkpoint, ProjectionId};
use crate::database::events::PAGE_EVENTS;
use crate::error::Error;
use crate::pool::Pool;
use crate::projection::AnyProjection;
use crate::projection::inline::apply_stream;
use crate::projection::panic::caught;
use crate::projection::set_up::{check_kind, check_nothing_is_missed, register, split};
use crate::recorded::Stored;

/// Between polls that find nothing.
pub(super) const POLL: Backoff = Backoff::new(Duration::from_millis(2), Duration::from_millis(50));
const REPORT_EVERY: Duration = Duration::from_secs(1);

type Progress = Arc<dyn Fn(&ProjectionStatus) + Send + Sync>;

/// Runs one projection. Any number of instances may run at once, and any may be killed: the work goes on from the last
/// checkpoint.
#[must_use = "a projector does nothing until it is run"]
pub struct Projector<P: Pool> {
    store: Store<P>,
    projection: Arc<dyn AnyProjection<P::Connection>>,
    workers: u32,
    progress: Option<Progress>,
    instance: Arc<Instance>,
}

impl<P: Pool> Projector<P> {
    pub(super) fn new(store: Store<P>, projection: Arc<dyn AnyProjection<P::Connection>>) -> Self {
        let instance = Arc::new(Instance::numbered(format!(
            "projector {} {}",
            projection.id().name,
            projection.id().version
        )));
        Self {
            store,
            projection,
            workers: 1,
            progress: None,
            instance,
        }
    }

    /// Splits the build from history by stream, over 1 to 64 connections. The default is 1.
    ///
    /// Use more only if the projection does not depend on the order between streams. A build that has begun keeps its
    /// number.
    pub fn workers(self, workers: u32) -> Self {
        Self {
            workers: workers.clamp(1, 64),
            ..self
        }
    }

    /// Calls `progress` about once a second, and when [`catch_up`](Self::catch_up) ends.
    pub fn on_progress(self, progress: impl Fn(&ProjectionStatus) + Send + Sync + 'static) -> Self {
        Self {
            progress: Some(Arc::new(progress)),
            ..self
        }
    }

    /// Gives its metrics the label `projector`. By default the first projector of a projection in a process has none,
    /// and those made while it exists have `2`, `3` and so on.
    pub fn metrics_label(self, label: impl Into<String>) -> Self {
        Self {
            instance: Arc::new(Instance::labelled(label.into())),
            ..self
        }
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
            let (mut idle_polls, mut failures, mut reported_at) = (0_u32, 0_u32, Instant::now());
            loop {
                let started = Instant::now();
                let outcome = self.round(&mut reported_at).await;
                idle_polls = if matches!(outcome, Ok(true)) {
                    1
                } else {
                    idle_polls.saturating_add(1)
                };
                failures = if outcome.is_ok() {
                    0
                } else {
                    failures.saturating_add(1)
                };
                let pause = match &outcome {
                    Ok(true) => POLL.after(1),
                    // Behind an old snapshot even an empty poll is slow, and must not take a whole core.
                    Ok(false) => POLL
                        .after(idle_polls)
                        .max(started.elapsed().min(REPORT_EVERY / 5) * 5),
                    Err(error) => {
                        tracing::warn!(projection = self.projection.id().name, %error, "a projection is stuck; retrying");
                        Backoff::OUTAGE.after(failures)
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
        let panicked = |source| Error::Projection {
            name: self.projection.id().name,
            event: None,
            source,
        };
        caught(self.reach_head(reported_at))
            .await
            .map_err(panicked)?
    }

    /// Goes up to the last event that has committed now. Says whether there was anything to do.
    async fn reach_head(&self, reported_at: &mut Instant) -> Result<bool, Error> {
        let (pool, projection, id) = (&self.store.pool, &*self.projection, self.projection.id());
        let mut head = database::on(pool.__any().__acquire().await?.driver())?
            .head()
            .await?;
        let mut has_worked = false;
        loop {
            let checkpoints = database::on(pool.__any().__acquire().await?.driver())?
                .checkpoints(id)
                .await?;
            let Some((&follower, builders)) = checkpoints.split_first() else {
                register(pool, projection, self.workers).await?;
                continue;
            };
            check_nothing_is_missed(pool, projection).await?;
            let is_done = builders.is_empty() && follower.position >= head;
            if !is_done && !has_worked {
                check_kind(pool, projection).await?;
            }
            if matches!(
                builders,
                [Checkpoint {
                    workers: 1,
                    position: 0,
                    ..
                }]
            ) && self.workers > 1
            {
                split(pool, id, self.workers).await?;
            } else if !builders.is_empty() {
                self.build(builders, follower.position).await?;
            } else if !is_done {
                self.step(follower, head).await?;
            }
            if follower.has_error {
                database::on(pool.__any().__acquire().await?.driver())?
                    .set_error(id, "")
                    .await?;
            }
            if is_done && !follower.is_built {
                // Much may have been appended during the build, and readers must not go back in time.
                let newest = database::on(pool.__any().__acquire().await?.driver())?
                    .head()
                    .await?;
                if has_worked && newest > head + PAGE_EVENTS {
                    head = newest;
                    continue;
                }
                database::on(pool.__any().__acquire().await?.driver())?
                    .set_built(id)
                    .await?;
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
            let projector = Self {
                store: self.store.clone(),
                projection,
                workers: 1,
                progress: None,
                instance,
            };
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
        tasks
            .join_all()
            .await
            .into_iter()
            .collect::<Result<(), _>>()?;
        database::on(self.store.pool.__any().__acquire().await?.driver())?
            .delete_finished_workers(self.projection.id())
            .await
    }

    /// Applies one page, and gives the new position, unless another instance was quicker.
    async fn step(&self, from: Checkpoint, last: u64) -> Result<Option<u64>, Error> {
        let (Store { pool, keys, .. }, projection) = (&self.store, &*self.projection);
        let workers = if from.worker == 0 { 1 } else { from.workers };
        let last = last.min(from.position + PAGE_EVENTS * u64::from(workers));
        let mut page = database::on(pool.__any().__acquire().await?.driver())?
            .log_page(from.position, last, from.worker, workers)
            .await?;
        let to = page
            .events
            .last()
            .filter(|_| page.is_full)
            .map_or(last, |event| event.position);
        if projection.is_inline() {
            self.apply_streams(std::mem::take(&mut page.events)).await?;
        }
        let mut tx = self.begin().await?;
        if !database::on(tx.driver())?
            .advance_checkpoint(projection.id(), from, to)
            .await?
        {
            return Ok(None);
        }
        projection.apply(tx.connection(), keys, page.events).await?;
        Ok(tx.commit().await.map(|()| Some(to))?)
    }

    /// Brings each stream of these events up to date, unless its appends have done so.
    async fn apply_streams(&self, events: Vec<Stored>) -> Result<(), Error> {
        let (Store { pool, keys, .. }, projection) = (&self.store, &*self.projection);
        let mut seen = HashSet::new();
        let last_of_each = events
            .iter()
            .rev()
            .filter(|event| seen.insert(event.stream()));
        for event in last_of_each.collect::<Vec<_>>().into_iter().rev() {
            let (stream, version) = (event.stream(), event.recorded.stream_version);
            if !database::on(pool.__any().__acquire().await?.driver())?
                .is_applied(projection.id(), stream, version)
                .await?
            {
                // One transaction for each stream, so that it cannot deadlock with an append to several.
                let mut tx = self.begin().await?;
                apply_stream(projection, keys, tx.connection(), stream).await?;
                tx.commit().await?;
            }
        }
        Ok(())
    }

    async fn begin(&self) -> Result<Open<'static, P::Connection>, Error> {
        let mut tx = self
            .store
            .pool
            .__any()
            .__begin(database::sql::BEGIN)
            .await?;
        database::on(tx.driver())?.limit_idle_time().await?;
        Ok(tx)
    }

    fn labels(&self) -> Vec<(&'static str, String)> {
        let (name, version) = (
            self.projection.id().name.to_owned(),
            self.projection.id().version.to_string(),
        );
        [("projection", name), ("version", version)]
            .into_iter()
            .chain(self.instance.label("projector"))
            .collect()
    }

    /// Failing to report is no further failure.
    #[allow(clippy::cast_precision_loss, reason = "a gauge is a float")]
    async fn report(&self, error: Option<&Error>) {
        let id @ ProjectionId { name, version } = self.projection.id();
        let labels = self.labels();
        metrics::gauge!("outbox_projection_failing", &labels).set(u8::from(error.is_some()));
        if let Some(error) = error.map(ToString::to_string) {
            let storing = async {
                database::on(self.store.pool.__any().__acquire().await?.driver())?
                    .set_error(id, &error)
                    .await
            };
            let _ = storing.await;
        }
        let all = self.store.projections().await.unwrap_or_default();
        if let Some(status) = all
            .iter()
            .find(|status| status.name == name && status.version == version)
        {
            metrics::gauge!("outbox_projection_lag_events", &labels).set(status.lag as f64);
            self.progress.iter().for_each(|progress| progress(status));
        }
    }
}

impl<P: Pool> fmt::Debug for Projector<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Projector")
            .field("projection", &self.projection.id().name)
            .finish_non_exhaustive()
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
                .map(|one| {
                    one.labels()
                        .into_iter()
                        .map(|(_, value)| value)
                        .collect::<Vec<_>>()
                        .join(" ")
                })
                .collect()
        };
        let all = [
            store.projector(Idle),
            store.projector(Idle),
            store.projector(Idle).metrics_label("eu"),
        ];
        assert_eq!(labels(&all), ["idle 1", "idle 1 2", "idle 1 eu"]);
        drop(all);
        assert_eq!(labels(&[store.projector(Idle)]), ["idle 1"]);
    }
}
