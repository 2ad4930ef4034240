//! The tasks that run beside an engine's loop.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::health::Health;
use super::{scheduler, upkeep};
use crate::outbox::Outbox;

/// How often a resting outbox has its upkeep.
const UPKEEP_AT_REST: Duration = Duration::from_secs(600);

pub(super) struct Background {
    /// Only a panic ends one.
    pub tasks: JoinSet<()>,
    /// Tells the engine of new events before its next poll would.
    pub enqueued: Arc<Notify>,
    pub is_at_rest: bool,
}

impl Background {
    pub fn start(
        outbox: &Outbox,
        health: &Health,
        enqueued: Arc<Notify>,
        is_at_rest: bool,
    ) -> Self {
        let (mut tasks, monitor) = (JoinSet::new(), &health.monitor);
        let pause = if is_at_rest {
            UPKEEP_AT_REST
        } else {
            Duration::ZERO
        };
        tasks.spawn(
            upkeep::run(
                outbox.clone(),
                monitor.clone(),
                health.meter.labels.clone(),
                pause,
            )
            .in_current_span(),
        );
        if !is_at_rest {
            tasks.spawn(
                scheduler::run(outbox.clone(), monitor.clone(), Arc::clone(&enqueued))
                    .in_current_span(),
            );
        }
        Self {
            tasks,
            enqueued,
            is_at_rest,
        }
    }
}
