//! What is kept of delivered events: when each version was last published, and copies if they are wanted.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::time::{Duration, Instant};

use crate::database::{EVENT_COLUMNS, Job, list};
use crate::queue::Receipt;
use crate::{Error, Message, Outbox};

/// How far behind a version's time of last publishing may be.
const PRECISION: Duration = Duration::from_secs(10);

pub(crate) struct Records {
    retention: Option<Duration>,
    noted_at: HashMap<Box<str>, Vec<(u32, Instant)>>,
    due: BTreeSet<(Box<str>, u32)>,
    /// In order, so that two relays do not deadlock.
    writing: BTreeSet<(Box<str>, u32)>,
}

impl Records {
    pub fn new(retention: Option<Duration>) -> Self {
        Self { retention, noted_at: HashMap::new(), due: BTreeSet::new(), writing: BTreeSet::new() }
    }

    pub fn note(&mut self, message: &Message, now: Instant) {
        let (event_type, version) = (message.event_type(), message.version());
        let is_recent = |(_, at): &(u32, Instant)| now < *at + PRECISION;
        if !self.noted_at.get(event_type).is_some_and(|all| all.iter().any(|one| one.0 == version && is_recent(one))) {
            if self.noted_at.len() > 10_000 {
                self.noted_at.clear();
            }
            let versions = self.noted_at.entry(event_type.into()).or_default();
            versions.retain(is_recent);
            versions.push((version, now));
            self.due.insert((event_type.into(), version));
        }
    }

    /// The statements to run before these events are deleted.
    pub fn script(&mut self, outbox: &Outbox, receipts: &[Receipt]) -> String {
        let (db, mut sql) = (&outbox.0, String::new());
        self.writing.append(&mut self.due);
        if !self.writing.is_empty() {
            let rows =
                self.writing.iter().map(|(name, version)| format!("({}, {version}, {})", db.text(name), db.now()));
            let _ = write!(
                sql,
                "INSERT INTO outbox_published (type, version, published_at) VALUES {} \
                 ON CONFLICT (type, version) DO UPDATE SET published_at = excluded.published_at;",
                list(rows)
            );
        }
        if let Some(retention) = self.retention {
            let _ = write!(
                sql,
                "INSERT INTO outbox_retained (position, expires_at, {EVENT_COLUMNS}) SELECT d.column1, {}, {EVENT_COLUMNS} \
                 FROM (VALUES {}) AS d CROSS JOIN outbox o WHERE o.seq = d.column2 ON CONFLICT DO NOTHING;",
                db.after(retention),
                list(receipts.iter().map(|receipt| format!("({}, {})", receipt.position, receipt.seq)))
            );
        }
        sql
    }

    pub fn written(&mut self) {
        self.writing.clear();
    }
}

impl Outbox {
    /// Deletes expired copies, 5,000 to a transaction, for a few seconds. Says whether any may be left.
    pub(crate) async fn prune_retained(&self) -> Result<bool, Error> {
        let expired =
            format!("SELECT position FROM outbox_retained WHERE expires_at <= {} ORDER BY expires_at", self.0.now());
        let started = Instant::now();
        while !self.run(Job::Read, format!("{expired} LIMIT 1")).await?.is_empty() {
            if started.elapsed() > Duration::from_secs(5) {
                return Ok(true);
            }
            self.run(Job::Write, format!("DELETE FROM outbox_retained WHERE position IN ({expired} LIMIT 5000)"))
                .await?;
        }
        Ok(false)
    }
}
