//! How a key or an aggregate gets back what was passed over.
//!
//! A backlog is read from its own position up to the cursor, and never beyond. Whatever precedes an event there has
//! been seen or skipped by a scan, and either one keeps `from` at or below it. So a refill misses no earlier event.
//! For the keys of a paused aggregate, the aggregate's backlog takes the place of the cursor.

use std::sync::Arc;
use std::time::Instant;

use super::Topic;
use crate::message::{Load, Message};
use crate::ordering::lane::{Backlog, Held, Lane, State};

/// The backlog that has waited longest for a refill.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::ordering) struct Hunger {
    turn: u64,
    pub from: i64,
    is_whole: bool,
}

/// The part of the queue that a refill reads.
pub(in crate::ordering) struct Need {
    pub until: i64,
    pub partitions: u64,
    pub events: usize,
}

impl Topic {
    pub fn has_backlog(&self) -> bool {
        self.pause.is_some() || self.lanes.values().any(|lane| lane.backlog.is_some())
    }

    /// The scan that starts at `from` may skip what has a backlog.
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

    /// What has a backlog and is not being refilled, each with how much it has wasted. `None` is the whole aggregate.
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

    /// Ends the backlogs that have reached the cursor, and says whether there were any.
    pub fn rejoin(&mut self, cursor: i64, quota: Load, now: Instant) -> bool {
        let (until, mut has_rejoined) = (self.cursor_of_keys(cursor), false);
        self.may_be_hungry.retain(|key| {
            let Some(lane) = self.lanes.get_mut(key) else {
                return false;
            };
            if lane.backlog.is_none_or(|backlog| backlog.from <= until) {
                return lane.backlog.is_some() && is_hungry(lane.load(), quota);
            }
            (lane.backlog, has_rejoined) = (None, true);
            if lane.events().is_empty() {
                self.lanes.remove(key);
            }
            false
        });
        if let Some(pause) = &mut self.pause {
            if pause
                .closed_until
                .take_if(|until| *until <= now || self.lanes.is_empty())
                .is_some()
            {
                self.moved_at = now;
            }
            if pause.closed_until.is_none() && pause.backlog.from > cursor {
                // Its keys follow the cursor again. What it has skipped of theirs lies above that.
                (self.pause, has_rejoined) = (None, true);
            }
        }
        has_rejoined
    }

    /// It follows [`rejoin`](Self::rejoin).
    pub fn hunger(&self, quota: Load) -> Option<Hunger> {
        let of = |backlog: Backlog, is_whole| Hunger {
            turn: backlog.turn,
            from: backlog.from,
            is_whole,
        };
        let whole = self.pause.as_ref().filter(|pause| {
            pause.closed_until.is_none()
                && (self.lanes.is_empty() || is_hungry(pause.active, quota))
        });
        let keys = self.may_be_hungry.iter();
        keys.filter_map(|key| Some(of(self.lanes.get(key)?.backlog?, false)))
            .chain(whole.map(|pause| of(pause.backlog, true)))
            .min()
    }

    /// The hungry keys that are further on come along. They keep their turn, since the page may not reach them.
    pub fn start_refill(&mut self, hunger: Hunger, cursor: i64, quota: Load, turn: u64) -> Need {
        let start = |backlog: &mut Backlog| {
            backlog.is_refilling = true;
            if backlog.from == hunger.from {
                backlog.turn = turn;
            }
        };
        if hunger.is_whole
            && let Some(pause) = &mut self.pause
        {
            start(&mut pause.backlog);
            let events = quota.events.saturating_sub(pause.active.events);
            self.skip_keys(hunger.from);
            return Need {
                until: cursor,
                partitions: u64::MAX,
                events,
            };
        }
        let mut need = Need {
            until: self.cursor_of_keys(cursor),
            partitions: 0,
            events: 0,
        };
        for key in &self.may_be_hungry {
            if let Some(lane) = self.lanes.get_mut(key)
                && let Some(backlog) = lane.backlog.as_mut().filter(|at| at.from >= hunger.from)
            {
                start(backlog);
                need.partitions |= 1 << lane.partition;
                need.events += quota.events.saturating_sub(lane.events().len());
            }
        }
        need
    }

    /// Takes in the aggregate's events from the start of the refill to `end`, in order.
    pub fn refilled(&mut self, messages: Vec<Message>, end: i64, quota: Load, held: &mut Held) {
        let advance = |backlog: &mut Backlog| {
            let is_refilling = std::mem::take(&mut backlog.is_refilling);
            if is_refilling {
                backlog.from = backlog.from.max(end + 1);
            }
            is_refilling
        };
        if self
            .pause
            .as_mut()
            .is_some_and(|at| advance(&mut at.backlog))
        {
            return messages
                .into_iter()
                .for_each(|message| self.admit_to_lane(message, held));
        }
        let is_refilling = |lane: &&mut Lane| lane.backlog.is_some_and(|at| at.is_refilling);
        for message in messages {
            let Some(lane) = self.lanes.get_mut(message.key()).filter(is_refilling) else {
                continue;
            };
            if lane.load().reaches(1, quota) {
                // All before this one is in memory.
                lane.backlog.iter_mut().for_each(|backlog| {
                    (backlog.from, backlog.is_refilling) = (message.position(), false);
                });
                continue;
            }
            if lane.state == State::Drained {
                lane.state = State::Ready;
                self.ready.push_back(Arc::clone(&message.0.key));
            }
            lane.push(message, held);
        }
        for key in &self.may_be_hungry {
            let lane = self.lanes.get_mut(key);
            if let Some(backlog) = lane.and_then(|lane| lane.backlog.as_mut()) {
                advance(backlog);
            }
        }
    }

    /// The refill under way is of no use.
    pub fn abandon_refill(&mut self) {
        self.skip_keys(i64::MAX);
        self.skip(i64::MAX);
    }

    fn cursor_of_keys(&self, cursor: i64) -> i64 {
        let pause = self.pause.as_ref();
        pause.map_or(cursor, |pause| cursor.min(pause.backlog.from - 1))
    }
}

fn is_hungry(load: Load, quota: Load) -> bool {
    load.events <= quota.events / 2 && load.bytes <= quota.bytes / 2
}
