//! Reads back the events that the scans have skipped for a key, or for a paused aggregate.
//!
//! Between reads, the schedule calls `rejoin`, `next_refill` and `start_refill`, and then `refilled` or
//! `abandon_refill`. Before a scan, the schedule calls `skip` and `skipped`.
//!
//! A refill reads from the backlog's `from` up to the cursor, and never beyond. The scans have seen or skipped every
//! event below the cursor, and keep `from` at or below each one left in the table, so a refill misses no earlier event.
//! For the keys of a paused aggregate, the aggregate's backlog takes the place of the cursor.

use std::sync::Arc;
use std::time::Instant;

use super::Topic;
use crate::message::{Load, Message};
use crate::ordering::lane::{Backlog, Held, State};

/// A backlog with room in memory for a refill. The least candidate has waited longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::ordering) struct RefillCandidate {
    turn: u64,
    pub from: i64,
    is_whole_aggregate: bool,
}

/// The part of the queue that a refill reads.
pub(in crate::ordering) struct RefillBounds {
    pub until: i64,
    pub partitions: u64,
    pub events: usize,
}

impl Topic {
    /// Ends the backlogs that have reached the cursor, and says whether there were any.
    pub fn rejoin(&mut self, cursor: i64, quota: Load, now: Instant) -> bool {
        let keys_rejoined = self.rejoin_keys(cursor, quota);
        let aggregate_rejoined = self.rejoin_aggregate(cursor, now);
        keys_rejoined || aggregate_rejoined
    }

    /// Also takes the keys that need no refill now out of `may_need_refill`.
    fn rejoin_keys(&mut self, cursor: i64, quota: Load) -> bool {
        let (until, mut has_rejoined) = (self.cursor_of_keys(cursor), false);
        self.may_need_refill.retain(|key| {
            let Some(lane) = self.lanes.get_mut(key) else {
                return false;
            };
            if lane.backlog.is_none_or(|backlog| backlog.from <= until) {
                return lane.backlog.is_some() && is_low(lane.load(), quota);
            }
            (lane.backlog, has_rejoined) = (None, true);
            if lane.events().is_empty() {
                self.lanes.remove(key);
            }
            false
        });
        has_rejoined
    }

    fn rejoin_aggregate(&mut self, cursor: i64, now: Instant) -> bool {
        let Some(pause) = &mut self.pause else {
            return false;
        };
        if let Some(until) = pause.closed_until {
            if now < until && !self.lanes.is_empty() {
                return false;
            }
            pause.closed_until = None;
            self.moved_at = now;
        }
        // The keys can follow the cursor again once every event that the pause has skipped lies above the cursor.
        self.pause
            .take_if(|pause| pause.backlog.from > cursor)
            .is_some()
    }

    /// The backlog that has waited longest for a refill. Call [`rejoin`](Self::rejoin) first.
    pub fn next_refill(&self, quota: Load) -> Option<RefillCandidate> {
        let candidate = |backlog: Backlog, is_whole_aggregate| RefillCandidate {
            turn: backlog.turn,
            from: backlog.from,
            is_whole_aggregate,
        };
        let pause = self.pause.as_ref().filter(|pause| {
            pause.closed_until.is_none() && (self.lanes.is_empty() || is_low(pause.active, quota))
        });
        self.may_need_refill
            .iter()
            .filter_map(|key| Some(candidate(self.lanes.get(key)?.backlog?, false)))
            .chain(pause.map(|pause| candidate(pause.backlog, true)))
            .min()
    }

    /// Marks the chosen backlog as refilling, and returns what to read.
    pub fn start_refill(
        &mut self,
        chosen: RefillCandidate,
        cursor: i64,
        quota: Load,
        turn: u64,
    ) -> RefillBounds {
        if chosen.is_whole_aggregate
            && let Some(pause) = &mut self.pause
        {
            pause.backlog.start_refill(chosen.from, turn);
            let events = quota.events.saturating_sub(pause.active.events);
            self.skip_keys(chosen.from);
            return RefillBounds {
                until: cursor,
                partitions: u64::MAX,
                events,
            };
        }
        self.start_key_refills(chosen.from, cursor, quota, turn)
    }

    /// One read serves every key that needs a refill and whose backlog starts at `from` or later.
    fn start_key_refills(
        &mut self,
        from: i64,
        cursor: i64,
        quota: Load,
        turn: u64,
    ) -> RefillBounds {
        let mut bounds = RefillBounds {
            until: self.cursor_of_keys(cursor),
            partitions: 0,
            events: 0,
        };
        for key in &self.may_need_refill {
            if let Some(lane) = self.lanes.get_mut(key)
                && let Some(backlog) = lane.backlog.as_mut().filter(|at| at.from >= from)
            {
                backlog.start_refill(from, turn);
                bounds.partitions |= 1 << lane.partition;
                bounds.events += quota.events.saturating_sub(lane.events().len());
            }
        }
        bounds
    }

    /// Admits the aggregate's events from the start of the refill to `end`, in order.
    pub fn refilled(&mut self, messages: Vec<Message>, end: i64, quota: Load, held: &mut Held) {
        if let Some(pause) = &mut self.pause
            && pause.backlog.is_refilling
        {
            pause.backlog.finish_refill(end);
            for message in messages {
                self.admit_to_lane(message, held);
            }
            return;
        }
        for message in messages {
            self.refill_lane(message, quota, held);
        }
        for key in &self.may_need_refill {
            let lane = self.lanes.get_mut(key);
            if let Some(backlog) = lane.and_then(|lane| lane.backlog.as_mut()) {
                backlog.finish_refill(end);
            }
        }
    }

    /// Adds the event to its key's lane, if that lane is being refilled and is below `quota`.
    fn refill_lane(&mut self, message: Message, quota: Load, held: &mut Held) {
        let Some(lane) = self.lanes.get_mut(message.key()) else {
            return;
        };
        let is_full = lane.load().reaches(1, quota);
        let Some(backlog) = lane.backlog.as_mut().filter(|at| at.is_refilling) else {
            return;
        };
        if is_full {
            // The key's earlier events are all in memory, so its next refill starts at this event.
            (backlog.from, backlog.is_refilling) = (message.position(), false);
            return;
        }
        if lane.state == State::Drained {
            lane.state = State::Ready;
            self.ready.push_back(Arc::clone(&message.0.key));
        }
        lane.push(message, held);
    }

    /// Cancels the refill under way. Every backlog keeps its position.
    pub fn abandon_refill(&mut self) {
        self.skip_keys(i64::MAX);
        self.skip(i64::MAX);
    }

    pub fn has_backlog(&self) -> bool {
        self.pause.is_some() || self.lanes.values().any(|lane| lane.backlog.is_some())
    }

    /// Records that a scan from `from` may skip the keys with a backlog, or the whole aggregate if paused.
    pub fn skip(&mut self, from: i64) {
        match &mut self.pause {
            Some(pause) => pause.backlog.pass(from),
            None => self.skip_keys(from),
        }
    }

    fn skip_keys(&mut self, from: i64) {
        let backlogs = self.lanes.values_mut();
        backlogs
            .filter_map(|lane| lane.backlog.as_mut())
            .for_each(|backlog| backlog.pass(from));
    }

    /// The keys that a read may leave out, each with its count of wasted events. `None` is the whole aggregate.
    pub fn skipped(
        &self,
        is_being_refilled: bool,
        least_wasted: usize,
    ) -> Vec<(Option<Arc<str>>, usize)> {
        if self.pause.is_some() && !is_being_refilled {
            return vec![(None, usize::MAX)];
        }
        self.lanes
            .iter()
            .filter(|(_, lane)| lane.wasted >= least_wasted)
            .filter(|(_, lane)| lane.backlog.is_some_and(|backlog| !backlog.is_refilling))
            .map(|(key, lane)| (Some(Arc::clone(key)), lane.wasted))
            .collect()
    }

    /// The highest position that a refill of keys may read.
    fn cursor_of_keys(&self, cursor: i64) -> i64 {
        let pause = self.pause.as_ref();
        pause.map_or(cursor, |pause| cursor.min(pause.backlog.from - 1))
    }
}

/// Whether `load` is at most half of `quota`.
fn is_low(load: Load, quota: Load) -> bool {
    load.events <= quota.events / 2 && load.bytes <= quota.bytes / 2
}
