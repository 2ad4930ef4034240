//! What the loop tells the monitor, the metrics and the log.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::meter::Meter;
use super::monitor::Monitor;
use crate::error::Error;
use crate::message::Message;
use crate::ordering::lease::Lease;
use crate::ordering::schedule::Schedule;
use crate::reading::feed::Feed;
use crate::reading::reader::Reader;

/// Each subject gets one warning in this time.
const QUIET: Duration = Duration::from_secs(10);

pub(super) struct Health {
    pub monitor: Monitor,
    pub meter: Meter,
    warned_at: HashMap<String, Instant>,
}

impl Health {
    pub fn new(monitor: Monitor, meter: Meter) -> Self {
        Self {
            monitor,
            meter,
            warned_at: HashMap::new(),
        }
    }

    pub fn report(
        &mut self,
        schedule: &Schedule,
        reader: &Reader,
        lease: &Lease,
        database_is_well: bool,
        now: Instant,
    ) {
        let waits = lease.obstacle();
        if let Some(waits) = &waits
            && self.may_warn("wait for another relay", now)
        {
            tracing::warn!("{waits}");
        }
        let trouble = schedule.trouble().or(waits);
        self.monitor.update(|stats| {
            if stats.destination_error.is_some() && trouble.is_none() && schedule.partitions() != 0
            {
                tracing::info!("the destination works again");
            }
            if database_is_well && stats.database_error.take().is_some() {
                tracing::info!("the database works again");
            }
            stats.destination_error = trouble;
            stats.reads_wal = reader.is_streaming();
            stats.wal_error = reader.feed.as_ref().and_then(Feed::trouble);
        });
        self.monitor.turned(now);
        self.meter.report(&self.monitor);
    }

    pub fn owns(&self, partitions: u32) {
        self.monitor.update(|stats| {
            if std::mem::replace(&mut stats.partitions, partitions) != partitions {
                tracing::info!(partitions, "this relay's share has changed");
            }
        });
    }

    pub fn publish_failed(&mut self, message: &Message, reason: &str, now: Instant) {
        self.monitor.update(|stats| stats.failures += 1);
        if self.may_warn(message.aggregate(), now) {
            tracing::warn!(id = %message.id(), topic = message.topic(), error = reason, "cannot publish; retrying");
        }
    }

    /// The broker's reason may quote the payload, so it is left out.
    pub fn parked(&self, message: &Message) {
        self.monitor.update(|stats| stats.rejected += 1);
        tracing::error!(id = %message.id(), topic = message.topic(), "an event was rejected and is parked: see `outbox dead show`");
    }

    pub fn database_failed(&mut self, action: &str, error: &Error, now: Instant) {
        self.monitor
            .update(|stats| stats.database_error = Some(error.to_string()));
        if self.may_warn(action, now) {
            tracing::warn!(%error, "cannot {action}; retrying");
        }
    }

    fn may_warn(&mut self, subject: &str, now: Instant) -> bool {
        let is_recent = |at: &Instant| now.duration_since(*at) < QUIET;
        if self.warned_at.get(subject).is_some_and(is_recent) {
            return false;
        }
        self.warned_at.retain(|_, at| is_recent(at));
        self.warned_at.insert(subject.to_owned(), now);
        true
    }
}

/// A loop that has panicked, or whose future was dropped, must not look live.
impl Drop for Health {
    fn drop(&mut self) {
        self.monitor.stopped();
        self.meter.report(&self.monitor);
    }
}
