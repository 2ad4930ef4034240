//! Keeps a reader going, and has the instances take turns where the broker does not.

use std::time::{Duration, Instant};

use outbox_runtime::__private::Backoff;
use uuid::Uuid;

use crate::handler::Handler;
use crate::handling::worker::{Worker, ask};
use crate::source::intake::Intake;
use crate::source::reader::{Reader, Subscription};

/// Runs until the intake is closed.
pub(crate) async fn run<H: Handler>(
    worker: &Worker<H>,
    reader: &dyn Reader,
    subscription: &Subscription,
    intake: &Intake,
) {
    if !reader.needs_lease() {
        return keep_reading(worker, reader, subscription, intake).await;
    }
    let (holder, time) = (Uuid::now_v7(), worker.settings.lease);
    // Order does not rest on the lease, so a reader goes on unless it hears that another has it.
    let until = async |is_held: bool, pause: Duration| {
        loop {
            let answer = ask!(worker, time, take_lease(holder, time)).await.ok();
            // Without an answer, nothing says that another instance reads.
            worker
                .monitor
                .update(|stats| stats.is_standby = answer == Some(false));
            if answer == Some(is_held) {
                break;
            }
            tokio::time::sleep(pause).await;
        }
    };
    while !intake.is_closed() {
        tokio::select! {
            () = until(true, Duration::from_millis(500)) => tracing::info!(consumer = H::NAME, "this instance reads"),
            () = intake.closed() => break,
        }
        tokio::select! {
            () = keep_reading(worker, reader, subscription, intake) => {}
            () = until(false, time / 4) => {
                tracing::info!(consumer = H::NAME, "another instance has taken over");
                intake.report(None);
                worker.witnesses.forget();
            }
        }
    }
    if let Err(error) = ask!(worker, Duration::from_secs(2), give_up_lease(holder)).await {
        tracing::warn!(%error, "cannot hand over; another instance takes over when the lease runs out");
    }
}

async fn keep_reading<H: Handler>(
    worker: &Worker<H>,
    reader: &dyn Reader,
    subscription: &Subscription,
    intake: &Intake,
) {
    let mut failures = 0;
    while !intake.is_closed() {
        let started = Instant::now();
        let outcome = tokio::select! {
            outcome = reader.read(subscription, intake) => Some(outcome),
            () = worker.witnesses.until_lost() => None,
        };
        match outcome {
            Some(Ok(())) => {}
            Some(Err(error)) => intake.report(Some(&error.to_string())),
            None => {
                tracing::info!(
                    consumer = H::NAME,
                    "the newest claim is gone, as after a restore: reading from the stored positions"
                );
                worker.witnesses.forget();
            }
        }
        failures = if started.elapsed() > Duration::from_secs(5) {
            1
        } else {
            failures + 1
        };
        drop(tokio::time::timeout(Backoff::OUTAGE.after(failures), intake.closed()).await);
    }
}

#[cfg(all(test, feature = "sqlx09-sqlite"))]
mod tests {
    use std::sync::Arc;

    use outbox_broker::error::ConnectError;
    use outbox_runtime::{OutboxEvent, Received};
    use sqlx::{SqliteConnection, SqlitePool};

    use super::*;
    use crate::handler::BoxError;
    use crate::monitor::Monitor;
    use crate::settings::Settings;

    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
    struct Ticked {
        #[outbox(key)]
        id: u8,
    }

    struct Idle;

    impl Handler for Idle {
        const NAME: &'static str = "idle";
        type Connection = SqliteConnection;
        type Event = Ticked;

        async fn handle(
            &self,
            _: &mut SqliteConnection,
            _: Received<Ticked>,
        ) -> Result<(), BoxError> {
            Ok(())
        }
    }

    #[async_trait::async_trait]
    impl Reader for Idle {
        fn needs_lease(&self) -> bool {
            true
        }

        async fn prepare(&self, _: &Subscription) -> Result<(), ConnectError> {
            Ok(())
        }

        async fn read(&self, _: &Subscription, _: &Intake) -> Result<(), ConnectError> {
            panic!("it reads without the lease")
        }
    }

    #[tokio::test]
    async fn an_instance_is_no_standby_while_its_database_is_down() {
        let pool = SqlitePool::connect("sqlite::memory:").await.unwrap();
        outbox_runtime::migrate(&pool).await.unwrap();
        let (monitor, time) = (Monitor::default(), Duration::from_secs(600));
        let worker = Arc::new(Worker::new(
            Arc::new(Idle),
            Arc::new(pool.clone()),
            Settings::new(1),
            monitor.clone(),
        ));
        assert!(
            ask!(worker, time, take_lease(Uuid::nil(), time))
                .await
                .unwrap()
        );
        let (intake, _deliveries) =
            Intake::new(Idle::NAME, monitor.clone(), Arc::clone(&worker) as _);
        let subscription = Subscription {
            name: Idle::NAME,
            topics: Vec::new(),
        };
        let watching = async {
            for is_standby in [true, false] {
                while monitor.stats().is_standby != is_standby {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                pool.close().await;
            }
        };
        tokio::select! {
            () = run(&worker, &Idle, &subscription, &intake) => panic!("it has stopped"),
            seen = tokio::time::timeout(Duration::from_secs(30), watching) => seen.unwrap(),
        }
    }
}
