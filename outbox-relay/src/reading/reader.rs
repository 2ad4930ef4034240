//! Decides when to scan and from where, and when the WAL takes over. This module has no I/O and reads no clock.

use std::time::{Duration, Instant};

use super::cursor::Cursor;
use super::feed::Feed;
use super::gaps::Gaps;
use super::scan::{Page, Scan};
use crate::database::queue::{Below, ScanRequest};
use crate::message::Load;
use crate::ordering::schedule::Schedule;
use crate::pace::Pace;

/// The time between the polls of a busy relay. It doubles with each empty one.
const BUSY_POLL: Duration = Duration::from_millis(3);
/// A restore or a failover behind a proxy can put rows behind the cursor with no sign.
const FULL_SCAN: Duration = Duration::from_secs(60);

pub(crate) struct Reader {
    page: Load,
    idle_poll: Duration,
    pub feed: Option<Feed>,
    pub scans: Pace,
    cursor: Cursor,
    /// Takes the place of the cursor where nothing lists the open writers.
    gaps: Option<Gaps>,
    /// The scan under way started from a cursor that has since gone back.
    scan_is_stale: bool,
    pub caught_up: bool,
    poll: Duration,
    next_full_scan: Instant,
}

impl Reader {
    pub fn new(page: Load, poll_interval: Duration, feed: Option<Feed>, now: Instant) -> Self {
        Self {
            page,
            idle_poll: poll_interval.max(BUSY_POLL * 2),
            feed,
            scans: Pace::new(now),
            cursor: Cursor::default(),
            gaps: None,
            scan_is_stale: false,
            caught_up: false,
            poll: BUSY_POLL,
            next_full_scan: now + FULL_SCAN,
        }
    }

    pub fn with_unlisted_writers(self, has_them: bool) -> Self {
        let gaps = has_them.then(|| Gaps::new(self.page));
        Self { gaps, ..self }
    }

    pub fn is_streaming(&self) -> bool {
        self.feed.as_ref().is_some_and(Feed::is_streaming)
    }

    /// In CDC mode, a relay without the slot leaves the work to one that has it.
    pub fn lacks_the_slot(&self) -> bool {
        self.feed.as_ref().is_some_and(|feed| !feed.is_connected())
    }

    pub fn start_over(&mut self, now: Instant) {
        self.rewind(1, now);
        self.next_full_scan = now + FULL_SCAN;
    }

    /// Something has just been enqueued.
    pub fn wake(&mut self, now: Instant) {
        self.poll = BUSY_POLL;
        self.scans.hurry(now);
    }

    pub fn next_scan(&self, schedule: &Schedule) -> Option<Instant> {
        self.scans
            .due()
            .filter(|_| self.may_read(schedule) && !self.is_streaming())
    }

    /// Admits what the WAL has brought, or gives a scan to run.
    pub fn read(&mut self, schedule: &mut Schedule, now: Instant) -> Option<Scan> {
        let has_room = self.may_read(schedule);
        if has_room && let Some(position) = schedule.resume(now) {
            self.rewind(position, now);
        }
        if has_room && self.next_full_scan <= now && self.caught_up && !schedule.has_passed_over() {
            self.start_over(now);
        }
        if let Some(feed) = &mut self.feed {
            let (messages, has_news) = feed.take(has_room);
            messages
                .into_iter()
                .for_each(|message| schedule.admit(message, now));
            if has_news && self.poll > BUSY_POLL {
                self.poll = BUSY_POLL;
                self.scans.hurry(now);
            }
        }
        if !has_room || self.is_streaming() || !self.scans.start(now) {
            return None;
        }
        self.scan_is_stale = false;
        if let Some(gaps) = &self.gaps {
            return Some(Scan {
                request: gaps.request(schedule.partitions(), schedule.held_after(0), || {
                    schedule.passed_over()
                }),
                unless_still: None,
                wants_parked_keys: false,
            });
        }
        let may_be_last = self.feed.as_mut().is_some_and(Feed::scan_starts);
        let after = self.cursor.after();
        let (partitions, held) = (schedule.partitions(), schedule.held_after(after));
        Some(Scan {
            request: ScanRequest {
                after,
                partitions,
                held,
                limit: self.page,
                below: Below::default(),
            },
            unless_still: self
                .cursor
                .at_rest()
                .filter(|_| self.poll > BUSY_POLL && !may_be_last),
            wants_parked_keys: may_be_last,
        })
    }

    pub fn scanned(&mut self, page: Option<Page>, schedule: &mut Schedule, now: Instant) {
        let mut found = false;
        self.caught_up = !self.scan_is_stale;
        if let Some(page) = page.filter(|_| !self.scan_is_stale) {
            let complete = match &mut self.gaps {
                Some(gaps) => gaps.advance(&page.summary, schedule.has_passed_over()),
                None => self.cursor.advance(&page.summary),
            };
            (self.caught_up, found) = (
                complete && page.summary.stopped_at.is_none(),
                !page.messages.is_empty(),
            );
            if page.left_some {
                self.next_full_scan = self.next_full_scan.min(now + Duration::from_secs(1));
            }
            if complete {
                self.feed
                    .iter_mut()
                    .for_each(|feed| feed.scanned(&page, &self.cursor, self.page));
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

    pub fn scan_failed(&mut self, now: Instant) {
        self.scans.failed(now);
        // It may be another server by the time it answers again.
        self.cursor = Cursor::default();
        self.start_over(now);
    }

    fn rewind(&mut self, position: i64, now: Instant) {
        self.cursor.rewind(position);
        self.gaps.iter_mut().for_each(|gaps| gaps.rewind(position));
        self.feed.iter_mut().for_each(Feed::fall_back);
        (self.scan_is_stale, self.caught_up) = (true, false);
        self.scans.hurry(now);
    }

    fn may_read(&self, schedule: &Schedule) -> bool {
        schedule.partitions() != 0 && !self.scans.is_running() && schedule.has_room()
    }
}
