//! Decides when to scan and from where, and when the WAL takes over. This module has no I/O and reads no clock.
//!
//! One read runs at a time: a scan from the cursor, or a refill of a backlog below the cursor. When both are due, they
//! take turns.

use std::time::{Duration, Instant};

use super::cursor::Cursor;
use super::feed::Feed;
use super::gaps::Gaps;
use super::position::ScanPosition;
use super::scan::{Page, Scan};
use crate::database::queue::{ScanRequest, ScanSummary};
use crate::message::Load;
use crate::ordering::schedule::{Refill, Schedule};
use crate::timer::Timer;

/// The time between the polls of a busy relay. Each empty poll doubles the time.
const BUSY_POLL: Duration = Duration::from_millis(1);
/// How often to look for rows behind the cursor. A restore, or a failover behind a proxy, can put rows there with no
/// sign.
const LOOK_BACK: Duration = Duration::from_secs(60);

pub(crate) struct Reader {
    pub page: Load,
    idle_poll: Duration,
    pub feed: Option<Feed>,
    pub scans: Timer,
    position: ScanPosition,
    refill: Option<Refill>,
    turn: Turn,
    /// The read under way started from a cursor that has since gone back.
    is_stale: bool,
    epoch: Option<i64>,
    pub caught_up: bool,
    poll: Duration,
    looks_back: Timer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Turn {
    Refill,
    Scan,
    /// No refill may run until a scan has confirmed the cursor.
    OnlyScan,
}

impl Reader {
    pub fn new(page: Load, poll_interval: Duration, feed: Option<Feed>, now: Instant) -> Self {
        Self {
            page,
            idle_poll: poll_interval.max(BUSY_POLL * 2),
            feed,
            scans: Timer::new(now),
            position: ScanPosition::Cursor(Cursor::default()),
            refill: None,
            turn: Turn::OnlyScan,
            is_stale: false,
            epoch: None,
            caught_up: false,
            poll: BUSY_POLL,
            looks_back: Timer::new(now + LOOK_BACK),
        }
    }

    /// Tracks gaps in place of a cursor, if the database cannot list its open writers.
    pub fn with_unlisted_writers(mut self, has_them: bool) -> Self {
        if has_them {
            self.position = ScanPosition::Gaps(Gaps::new(self.page));
        }
        self
    }

    pub fn is_streaming(&self) -> bool {
        self.feed.as_ref().is_some_and(Feed::is_streaming)
    }

    /// Whether the relay is in CDC mode without the replication slot, and so leaves the work to the relay with the
    /// slot.
    pub fn lacks_the_slot(&self) -> bool {
        self.feed.as_ref().is_some_and(|feed| !feed.is_connected())
    }

    /// The last epoch that a scan has seen. The epoch rises when parked events return to the queue.
    pub fn epoch(&self) -> Option<i64> {
        self.epoch
    }

    pub fn start_over(&mut self, now: Instant) {
        self.rewind(1, now);
    }

    /// Makes a scan due now, because an event may have been enqueued.
    pub fn wake(&mut self, now: Instant) {
        self.poll = BUSY_POLL;
        self.scans.hurry(now);
    }

    pub fn next_scan(&self, schedule: &Schedule) -> Option<Instant> {
        self.scans
            .due()
            .filter(|_| self.is_free(schedule) && schedule.has_room() && !self.is_streaming())
    }

    /// Admits the events from the WAL, and returns the next scan or refill if one is due.
    pub fn read(&mut self, schedule: &mut Schedule, now: Instant) -> Option<Scan> {
        let is_free = self.is_free(schedule);
        if is_free && schedule.rejoin(self.after(), now) {
            self.leave_the_wal(now);
        }
        if let Some(feed) = &mut self.feed {
            let (messages, has_news) = feed.take(is_free && schedule.has_room());
            messages
                .into_iter()
                .for_each(|message| schedule.admit(message, now));
            if has_news && self.poll > BUSY_POLL {
                self.wake(now);
            }
        }
        if !is_free {
            return None;
        }
        let is_due = self.next_scan(schedule).is_some_and(|due| due <= now);
        let may_refill = self.turn == Turn::Refill || self.turn == Turn::Scan && !is_due;
        if may_refill && let Some(refill) = schedule.start_refill(self.after()) {
            return Some(self.start_refill(refill, schedule, now));
        }
        (is_due && self.scans.start(now)).then(|| self.start_scan(schedule))
    }

    pub fn scanned(&mut self, page: Option<Page>, schedule: &mut Schedule, now: Instant) {
        if page.as_ref().is_some_and(|page| page.left_some) {
            self.looks_back.hurry(now + Duration::from_secs(1));
        }
        if let Some(refill) = self.refill.take() {
            return self.refilled(&refill, page, schedule, now);
        }
        let mut found = false;
        (self.caught_up, self.turn) = (!self.is_stale, Turn::Refill);
        if let Some(page) = page.filter(|_| !self.is_stale) {
            let complete = self.advance(&page.summary, schedule, now);
            (self.caught_up, found) = (
                complete && page.summary.stopped_at.is_none(),
                !page.messages.is_empty(),
            );
            if complete {
                if let Some(feed) = &mut self.feed {
                    feed.scanned(&page, self.position.floor(), self.page);
                }
                page.messages
                    .into_iter()
                    .for_each(|message| schedule.admit(message, now));
            }
        }
        self.poll = if found {
            BUSY_POLL
        } else {
            (self.poll * 2).min(self.idle_poll)
        };
        self.scans
            .succeeded(if self.caught_up { now + self.poll } else { now });
    }

    pub fn scan_failed(&mut self, schedule: &mut Schedule, now: Instant) {
        if let Some(refill) = self.refill.take() {
            schedule.abandon(&refill);
        }
        self.scans.failed(now);
        // A different server may answer the next scan, so nothing known about positions can be trusted.
        self.position.reset();
        self.epoch = None;
        self.start_over(now);
    }

    /// Returns a search for the queue's first row that is not in memory, if a search is due. The search runs beside the
    /// reads, since behind an old snapshot it walks past every dead row.
    pub fn look_back(&mut self, schedule: &Schedule, now: Instant) -> Option<ScanRequest> {
        let is_due = self.looks_back.due().is_some_and(|due| due <= now);
        if !is_due || !self.caught_up || !self.is_free(schedule) || schedule.has_backlog() {
            return None;
        }
        if self.position.looks_back_by_rescanning() {
            self.looks_back.succeeded(now + LOOK_BACK);
            self.start_over(now);
            return None;
        }
        self.leave_the_wal(now);
        self.looks_back.start(now).then(|| ScanRequest {
            partitions: schedule.partitions(),
            held: schedule.held_after(0),
            limit: Load {
                events: 1,
                ..self.page
            },
            is_patient: true,
            ..ScanRequest::default()
        })
    }

    /// Rewinds if the search has found a row at or below `cursor`, which is where the cursor was when the search began.
    pub fn looked_back(&mut self, found: Option<i64>, cursor: i64, now: Instant) {
        self.looks_back.succeeded(now + LOOK_BACK);
        if let Some(position) = found.filter(|position| *position <= cursor) {
            self.rewind(position, now);
        }
    }

    /// The next scan reads the positions above this one.
    pub fn after(&self) -> i64 {
        self.position.after()
    }

    fn start_scan(&mut self, schedule: &mut Schedule) -> Scan {
        let may_be_last = self.feed.as_mut().is_some_and(Feed::scan_starts);
        schedule.skip(self.after());
        Scan {
            request: self.request(schedule, None),
            unless_still: self
                .position
                .at_rest()
                .filter(|_| self.poll > BUSY_POLL && !may_be_last),
            wants_parked_keys: may_be_last,
            epoch: self.epoch,
        }
    }

    fn start_refill(&mut self, refill: Refill, schedule: &Schedule, now: Instant) -> Scan {
        // Go back to scanning: the cursor stands still while the WAL is read, and a refill cannot pass the cursor.
        if self.feed.is_some() {
            self.leave_the_wal(now);
        }
        let request = self.request(schedule, Some(&refill));
        self.refill = Some(refill);
        Scan {
            request,
            unless_still: None,
            wants_parked_keys: false,
            epoch: self.epoch,
        }
    }

    fn request(&mut self, schedule: &Schedule, refill: Option<&Refill>) -> ScanRequest {
        self.is_stale = false;
        let (after, partitions, limit) = match refill {
            Some(refill) => (refill.after, refill.partitions, refill.limit),
            None => (self.after(), schedule.partitions(), self.page),
        };
        let mut request = ScanRequest {
            after,
            partitions,
            oldest_held: schedule.oldest_held(),
            limit,
            is_patient: after == 0 && self.scans.is_failing(),
            ..ScanRequest::default()
        };
        self.position.complete(&mut request, schedule, refill);
        request
    }

    fn refilled(
        &mut self,
        refill: &Refill,
        page: Option<Page>,
        schedule: &mut Schedule,
        now: Instant,
    ) {
        let agrees = |page: &Page| self.position.agrees_with(&page.summary);
        if let Some(page) = page.filter(|page| !self.is_stale && agrees(page)) {
            schedule.refilled(refill, page.messages, page.summary.stopped_at);
            self.turn = Turn::Scan;
        } else {
            schedule.abandon(refill);
            self.turn = Turn::OnlyScan;
            self.wake(now);
        }
    }

    /// Moves the position past a scan, and says whether the scan's rows may be used.
    fn advance(&mut self, seen: &ScanSummary, schedule: &Schedule, now: Instant) -> bool {
        let complete = self.position.advance(seen, schedule);
        let epoch = seen.watermark.epoch;
        // The scan left out the events that were being parked. A new epoch means that an operator may have retried them
        // already.
        let is_new_epoch = self.epoch.replace(epoch).is_some_and(|old| old != epoch);
        if is_new_epoch {
            self.start_over(now);
        }
        complete && !is_new_epoch
    }

    fn rewind(&mut self, position: i64, now: Instant) {
        self.position.rewind(position);
        (self.is_stale, self.turn) = (true, Turn::OnlyScan);
        self.leave_the_wal(now);
    }

    /// Stops streaming, and makes a scan due now.
    fn leave_the_wal(&mut self, now: Instant) {
        self.feed.iter_mut().for_each(Feed::fall_back);
        self.caught_up = false;
        self.scans.hurry(now);
    }

    fn is_free(&self, schedule: &Schedule) -> bool {
        schedule.partitions() != 0 && !self.scans.is_running() && self.refill.is_none()
    }
}
