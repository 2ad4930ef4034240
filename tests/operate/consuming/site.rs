//! What the cases need of a broker. Each has a place of its own there, so that they can run side by side.

use std::sync::atomic::{AtomicU64, Ordering};

pub const AGGREGATES: [&str; 2] = ["order", "payment"];

pub trait Site {
    /// What is said at the start about a place that was never created.
    const MISSING: &str;
    /// Whether the broker itself keeps a key's later messages while an earlier one is in flight.
    const HOLDS_BACK_KEYS: bool = false;

    async fn start() -> Self;
    /// Makes what a producer would have made.
    async fn create(&self, place: &str);
    /// It has a query.
    fn url(&self, place: &str) -> String;
    async fn publish(&self, place: &str, records: &[Record]);
    /// Whether the broker has nothing more to deliver. RabbitMQ tells that only once its readers have left.
    async fn is_acknowledged(&self, place: &str) -> bool;
    /// Waits until the broker knows so many readers, if it keeps count.
    async fn until_readers(&self, place: &str, readers: usize);
    /// Gives the place a group, a queue or a durable that is not as the consumer would make it, and short of patience.
    async fn create_foreign(&self, place: &str);
    /// Deletes the queue, the durable or the group.
    async fn delete(&self, place: &str);
    fn stop(&self);
    fn restart(&self);
}

/// A broker that keeps what was acknowledged.
pub trait Log: Site {
    /// Removes the orders up to the one with this number, counted from 1, as retention would.
    async fn expire(&self, place: &str, last: u32);
    /// Deletes the topic of orders or the stream, and creates it again.
    async fn make_anew(&self, place: &str);
}

#[derive(Clone)]
pub struct Record {
    pub aggregate: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: Option<Vec<u8>>,
}

impl Record {
    pub fn event(aggregate: &'static str, name: &str, version: u32, key: &str, n: i32) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        Self {
            aggregate,
            headers: vec![
                ("ce_id", format!("00000000-0000-7000-8000-{id:012}")),
                ("ce_type", name.to_owned()),
                ("ce_dataversion", version.to_string()),
                ("ce_subject", aggregate.to_owned()),
                ("ce_partitionkey", key.to_owned()),
                ("ce_time", "2026-01-01T00:00:00Z".to_owned()),
            ],
            body: Some(format!(r#"{{"key":"{key}","n":{n}}}"#).into()),
        }
    }

    pub fn noted(key: &str, n: i32) -> Self {
        Self::event("order", "Noted", 1, key, n)
    }
}

pub fn topic(place: &str, aggregate: &str) -> String {
    format!("{place}.{aggregate}")
}
