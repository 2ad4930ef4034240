//! Gathers delivered events into deletes, and notes when each version was last published.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::database::queue::{Deletion, Snapshot};
use crate::message::{Message, Receipt};
use crate::timer::Timer;

/// Deletes wait this long for company.
const LINGER: Duration = Duration::from_millis(20);
/// How far behind a version's time of last publishing may be.
const PRECISION: Duration = Duration::from_secs(10);
const MOST_TYPES: usize = 10_000;

pub(super) struct Deleter {
    pub deletes: Timer,
    next: Deletion,
    /// So many events do not wait for company.
    enough: usize,
    noted_at: HashMap<Box<str>, Vec<(u32, Instant)>>,
}

impl Deleter {
    pub fn new(retention: Option<Duration>, enough: usize, now: Instant) -> Self {
        let next = Deletion {
            retention,
            ..Deletion::default()
        };
        Self {
            deletes: Timer::new(now),
            next,
            enough,
            noted_at: HashMap::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.next.receipts.is_empty() && !self.deletes.is_running()
    }

    pub fn add(&mut self, message: &Message, now: Instant) {
        self.next.receipts.push(message.0.receipt);
        self.note_version(message.event_type(), message.version(), now);
    }

    pub fn due(&self) -> Option<Instant> {
        self.deletes
            .due()
            .filter(|_| !self.next.receipts.is_empty())
    }

    /// Gives a delete to run, if one is due.
    pub fn start(&mut self, is_urgent: bool, now: Instant) -> Option<Deletion> {
        if self.next.receipts.is_empty() {
            return None;
        }
        if is_urgent || self.next.receipts.len() >= self.enough {
            self.deletes.hurry(now);
        }
        let empty = Deletion {
            retention: self.next.retention,
            ..Deletion::default()
        };
        self.deletes
            .start(now)
            .then(|| std::mem::replace(&mut self.next, empty))
    }

    /// Gives the events that are gone.
    pub fn deleted(&mut self, deletion: Deletion, before: &Snapshot, now: Instant) -> Vec<Receipt> {
        // The WAL can show an event a moment before SQL can see it, and then the delete has missed it. After a failure
        // this may be another server, whose transactions have other ids.
        let is_same_server = !self.deletes.is_failing();
        let is_missed = |receipt: &Receipt| {
            is_same_server && receipt.xid.is_some_and(|xid| before.is_running(xid))
        };
        let (missed, gone): (Vec<_>, Vec<_>) = deletion.receipts.into_iter().partition(is_missed);
        self.next.receipts.extend(missed);
        self.deletes.succeeded(now + LINGER);
        gone
    }

    pub fn failed(&mut self, deletion: Deletion, now: Instant) {
        self.next.receipts.extend(deletion.receipts);
        self.next.published.extend(deletion.published);
        self.deletes.failed(now);
    }

    fn note_version(&mut self, event_type: &str, version: u32, now: Instant) {
        let is_recent = |(_, at): &(u32, Instant)| now < *at + PRECISION;
        let noted = self.noted_at.get(event_type).map_or(&[][..], Vec::as_slice);
        if noted
            .iter()
            .any(|note| note.0 == version && is_recent(note))
        {
            return;
        }
        if self.noted_at.len() > MOST_TYPES {
            self.noted_at.clear();
        }
        let noted = self.noted_at.entry(event_type.into()).or_default();
        noted.retain(is_recent);
        noted.push((version, now));
        self.next.published.insert((event_type.into(), version));
    }
}
