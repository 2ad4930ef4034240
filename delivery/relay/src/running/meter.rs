//! A relay's figures, through the `metrics` facade.

use metrics::{counter, describe_counter, describe_gauge, gauge};
use outbox_runtime::__private::ProjectionStatus;

use super::monitor::Monitor;
use crate::sending::Tally;

pub(crate) type Label = (&'static str, String);

pub(crate) struct Meter {
    pub labels: Vec<Label>,
    /// What the counters have been given. They rise by the difference, since an earlier relay may have used them.
    counted: [u64; 3],
}

impl Meter {
    pub fn new(labels: Vec<Label>) -> Self {
        describe();
        Self {
            labels,
            counted: [0; 3],
        }
    }

    /// For a relay that has several.
    pub fn report_destinations(&self, tallies: &[(&str, Tally)]) {
        for (name, tally) in tallies {
            let labels = [&self.labels[..], &[("destination", (*name).to_owned())]].concat();
            gauge!("outbox_route_up", &labels).set(u8::from(!tally.is_failing));
            counter!("outbox_route_published_events_total", &labels).increment(tally.published);
            counter!("outbox_route_failures_total", &labels).increment(tally.failures);
            counter!("outbox_route_rejections_total", &labels).increment(tally.rejected);
        }
    }

    #[allow(clippy::cast_precision_loss, reason = "a gauge is a float")]
    pub fn report(&mut self, monitor: &Monitor) {
        // An empty outbox must not be claimed before it has been looked at.
        let (has_surveyed, stats, labels) = (monitor.has_surveyed(), monitor.stats(), &self.labels);
        if has_surveyed {
            gauge!("outbox_pending_events", labels).set(stats.pending as f64);
            gauge!("outbox_oldest_age_seconds", labels).set(stats.oldest_age);
            gauge!("outbox_dead_events", labels).set(stats.dead as f64);
        }
        gauge!("outbox_partitions", labels).set(stats.partitions);
        gauge!("outbox_destination_up", labels).set(u8::from(stats.destination_error.is_none()));
        gauge!("outbox_database_up", labels).set(u8::from(
            stats.database_error.is_none() && stats.scheduler_error.is_none(),
        ));
        gauge!("outbox_reads_wal", labels).set(u8::from(stats.reads_wal));
        gauge!("outbox_retained_wal_bytes", labels).set(
            stats
                .slot
                .as_ref()
                .map_or(0, |slot| slot.retained_wal_bytes) as f64,
        );
        let [published, failures, rejected] = std::mem::replace(
            &mut self.counted,
            [stats.published, stats.failures, stats.rejected],
        );
        counter!("outbox_published_events_total", labels).increment(stats.published - published);
        counter!("outbox_publish_failures_total", labels).increment(stats.failures - failures);
        counter!("outbox_rejected_events_total", labels).increment(stats.rejected - rejected);
    }
}

/// A projector reports these too, but not once it has died. Those that are gone since `before` go to 0.
#[allow(clippy::cast_precision_loss, reason = "a gauge is a float")]
pub(crate) fn report_projections(
    relay: &[Label],
    before: &[ProjectionStatus],
    now: &[ProjectionStatus],
) {
    let gone = before.iter().filter(|old| {
        !now.iter()
            .any(|new| (&new.name, new.version) == (&old.name, old.version))
    });
    for (projection, exists) in gone
        .map(|old| (old, false))
        .chain(now.iter().map(|new| (new, true)))
    {
        let mut labels = vec![
            ("projection", projection.name.clone()),
            ("version", projection.version.to_string()),
        ];
        labels.extend_from_slice(relay);
        gauge!("outbox_projection_lag_events", &labels).set(if exists {
            projection.lag as f64
        } else {
            0.0
        });
        gauge!("outbox_projection_failing", &labels)
            .set(u8::from(exists && projection.error.is_some()));
    }
}

fn describe() {
    describe_gauge!(
        "outbox_pending_events",
        "Undelivered events, without the dead ones"
    );
    describe_gauge!(
        "outbox_oldest_age_seconds",
        "Age of the oldest undelivered event, dead or not"
    );
    describe_gauge!(
        "outbox_dead_events",
        "Rejected events that wait for an operator"
    );
    describe_gauge!(
        "outbox_partitions",
        "Partitions that this relay publishes, of 64"
    );
    describe_gauge!("outbox_destination_up", "0 while an event meets an outage");
    describe_gauge!("outbox_database_up", "0 while the database fails");
    describe_gauge!("outbox_reads_wal", "1 while events come from the WAL");
    describe_gauge!(
        "outbox_retained_wal_bytes",
        "WAL that the server keeps for the replication slot"
    );
    describe_gauge!(
        "outbox_projection_lag_events",
        "Stored events that a projection has yet to look at"
    );
    describe_gauge!("outbox_projection_failing", "1 while a projection is stuck");
    describe_counter!(
        "outbox_published_events_total",
        "Events that the destination has confirmed"
    );
    describe_gauge!(
        "outbox_route_up",
        "0 while the last answer of one of several destinations is an outage"
    );
    describe_counter!(
        "outbox_route_published_events_total",
        "Events that one of several destinations has confirmed"
    );
    describe_counter!(
        "outbox_route_failures_total",
        "Tries that met an outage of one of several destinations"
    );
    describe_counter!(
        "outbox_route_rejections_total",
        "Tries that one of several destinations has rejected"
    );
    describe_counter!("outbox_publish_failures_total", "Tries that met an outage");
    describe_counter!(
        "outbox_rejected_events_total",
        "Events that this relay has parked"
    );
}
