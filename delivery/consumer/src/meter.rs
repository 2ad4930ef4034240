//! A consumer's figures, through the `metrics` facade.

use metrics::{counter, describe_counter, describe_gauge, gauge};
use outbox_runtime::__private::Instance;

use crate::monitor::Stats;

pub(crate) struct Meter {
    labels: Vec<(&'static str, String)>,
    /// What the counters have been given. They rise by the difference, since an earlier consumer may have used them.
    counted: [u64; 4],
    _instance: Instance,
}

impl Meter {
    pub fn new(consumer: &str) -> Self {
        describe();
        let instance = Instance::numbered(format!("consumer {consumer}"));
        let labels = [("consumer", consumer.to_owned())]
            .into_iter()
            .chain(instance.label("copy"))
            .collect();
        Self {
            labels,
            counted: [0; 4],
            _instance: instance,
        }
    }

    #[allow(clippy::cast_precision_loss, reason = "a gauge is a float")]
    pub fn report(&mut self, stats: &Stats) {
        let labels = &self.labels;
        gauge!("outbox_consumer_parked_events", labels).set(stats.parked as f64);
        gauge!("outbox_consumer_waiting_events", labels).set(stats.waiting as f64);
        gauge!("outbox_consumer_oldest_age_seconds", labels).set(stats.oldest_age);
        gauge!("outbox_consumer_full", labels).set(u8::from(stats.full_error.is_some()));
        gauge!("outbox_consumer_standby", labels).set(u8::from(stats.is_standby));
        gauge!("outbox_consumer_source_up", labels).set(u8::from(stats.source_error.is_none()));
        gauge!("outbox_consumer_database_up", labels).set(u8::from(stats.database_error.is_none()));
        let [handled, duplicates, skipped, failures] = std::mem::replace(
            &mut self.counted,
            [
                stats.handled,
                stats.duplicates,
                stats.skipped,
                stats.failures,
            ],
        );
        counter!("outbox_consumer_handled_events_total", labels).increment(stats.handled - handled);
        counter!("outbox_consumer_duplicate_events_total", labels)
            .increment(stats.duplicates - duplicates);
        counter!("outbox_consumer_skipped_events_total", labels).increment(stats.skipped - skipped);
        counter!("outbox_consumer_failures_total", labels).increment(stats.failures - failures);
    }
}

fn describe() {
    describe_gauge!(
        "outbox_consumer_parked_events",
        "Events that hold their key, for a retry, an operator or an upgrade"
    );
    describe_gauge!(
        "outbox_consumer_waiting_events",
        "Events that are stored behind the parked ones"
    );
    describe_gauge!(
        "outbox_consumer_oldest_age_seconds",
        "Age of the oldest parked or waiting event"
    );
    describe_gauge!(
        "outbox_consumer_full",
        "1 while parking is at its limit, and no event is taken"
    );
    describe_gauge!("outbox_consumer_standby", "1 while another instance reads");
    describe_gauge!("outbox_consumer_source_up", "0 while the broker fails");
    describe_gauge!("outbox_consumer_database_up", "0 while the database fails");
    describe_counter!(
        "outbox_consumer_handled_events_total",
        "Events whose effect has been committed"
    );
    describe_counter!(
        "outbox_consumer_duplicate_events_total",
        "Deliveries of events that were claimed already"
    );
    describe_counter!(
        "outbox_consumer_skipped_events_total",
        "Events of types outside the set"
    );
    describe_counter!(
        "outbox_consumer_failures_total",
        "Failed attempts, and messages that could not be read"
    );
}
