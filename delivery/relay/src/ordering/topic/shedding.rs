//! Drops an aggregate's events from memory when memory is short. Refills read the dropped events again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Pause, Topic};
use crate::message::{Load, Message};
use crate::ordering::lane::{Backlog, Held, Lane, STALL, State};

/// How long nothing is read for an aggregate whose keys are stuck, unless a key moves.
const CLOSED: Duration = Duration::from_secs(30);

impl Topic {
    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    /// Drops events from the stalled lanes, until those lanes hold about `limit`.
    pub fn shed_stalled(&mut self, limit: Load, now: Instant, held: &mut Held) {
        let (mut stalled, mut heads) = (Vec::new(), Load::default());
        let is_silent = self.is_silent(now);
        for (key, lane) in &mut self.lanes {
            if lane.state != State::Drained && (is_silent || lane.is_stuck(now)) {
                lane.truncate(lane.in_flight().max(1), held);
                heads += lane.load();
                stalled.push(Arc::clone(key));
            }
        }
        if heads.reaches(1, limit) {
            // Even the lanes' first events exceed the limit. Admit nothing new, and keep a few lanes to retry with.
            self.pause().closed_until.get_or_insert(now + CLOSED);
            let few = Load {
                events: limit.events / 8,
                bytes: limit.bytes / 2,
            };
            self.keep_a_few(&stalled, few, held);
        }
    }

    /// Gives a backlog to each key that holds several events and at least `long`.
    pub fn pass_long_keys(&mut self, long: Load) {
        for lane in self.lanes.values_mut() {
            if lane.events().len() > 1 && lane.load().reaches(1, long) {
                lane.backlog.get_or_insert(Backlog::EMPTY);
            }
        }
    }

    /// Pauses the aggregate if its active lanes hold at least `long`, and a lane has moved since `admitted_at`.
    pub fn pause_if_slow(&mut self, long: Load, admitted_at: Instant, now: Instant) {
        if self.has_moved && self.moved_at > admitted_at && self.active(now).reaches(1, long) {
            self.pause();
        }
    }

    /// How many quotas the aggregate needs: one if paused, and one for each key that moves and has a backlog.
    pub fn laggards(&self, now: Instant) -> usize {
        let lags = |lane: &&Lane| {
            lane.backlog.is_some() && lane.state != State::Drained && !lane.is_stuck(now)
        };
        usize::from(self.is_paused()) + self.lanes.values().filter(lags).count()
    }

    /// Cuts each key with a backlog, and the aggregate if it is paused, to `quota`.
    pub fn trim(&mut self, quota: Load, now: Instant, held: &mut Held) {
        for lane in self.lanes.values_mut() {
            if lane.backlog.is_some() && lane.load().reaches(1, quota) {
                let length = within(lane.events(), quota);
                lane.truncate(length.max(lane.in_flight()), held);
            }
        }
        if self.is_paused() {
            if self.active(now).reaches(1, quota) {
                self.drop_the_newest(quota, now, held);
            }
            self.pause().active = self.active(now);
        }
    }

    /// The load that does not count against the room for new events.
    pub fn aside(&self, now: Instant) -> Load {
        let is_all = self.is_paused() || self.is_silent(now);
        self.sum(|lane| is_all || !is_active(lane, now))
    }

    /// Whether no key has moved for `STALL`. If so, even the keys that only wait their turn count as stalled.
    fn is_silent(&self, now: Instant) -> bool {
        now.duration_since(self.moved_at) > STALL
    }

    fn pause(&mut self) -> &mut Pause {
        self.pause.get_or_insert(Pause {
            backlog: Backlog::EMPTY,
            active: Load::default(),
            closed_until: None,
        })
    }

    fn active(&self, now: Instant) -> Load {
        self.sum(|lane| is_active(lane, now))
    }

    fn sum(&self, counts: impl Fn(&Lane) -> bool) -> Load {
        let mut load = Load::default();
        for lane in self.lanes.values().filter(|lane| counts(lane)) {
            load += lane.load();
        }
        load
    }

    /// Of `keys`, keeps the lanes in flight, and others up to `share` but at least one. The rest join the aggregate's
    /// backlog.
    fn keep_a_few(&mut self, keys: &[Arc<str>], share: Load, held: &mut Held) {
        let mut kept = Load::default();
        for key in keys {
            let (Some(lane), Some(pause)) = (self.lanes.get_mut(key), &mut self.pause) else {
                continue;
            };
            if lane.in_flight() > 0 || kept.events == 0 || !kept.reaches(1, share) {
                kept += lane.load();
                continue;
            }
            lane.truncate(0, held);
            if let Some(backlog) = lane.backlog {
                pause.backlog.pass(backlog.from);
            }
            self.lanes.remove(key);
        }
        self.ready.retain(|key| self.lanes.contains_key(key));
    }

    /// Drops the newest events of the active lanes, until those lanes hold `quota` together.
    fn drop_the_newest(&mut self, quota: Load, now: Instant, held: &mut Held) {
        let active = self.lanes.values().filter(|lane| is_active(lane, now));
        let mut events: Vec<_> = active.flat_map(Lane::events).collect();
        events.sort_unstable_by_key(|message| message.position());
        let first_dropped = events.get(within(events.iter().copied(), quota));
        let (Some(cut), Some(pause)) = (first_dropped.map(|at| at.position()), &mut self.pause)
        else {
            return;
        };
        self.lanes.retain(|_, lane| {
            if !is_active(lane, now) {
                return true;
            }
            let older = lane.events().iter().take_while(|at| at.position() < cut);
            if let Some(position) = lane.drop_after(older.count().max(lane.in_flight()), held) {
                pause.backlog.pass(position);
            }
            !lane.events().is_empty()
        });
        self.ready.retain(|key| self.lanes.contains_key(key));
    }
}

fn is_active(lane: &Lane, now: Instant) -> bool {
    lane.backlog.is_none() && !matches!(lane.state, State::Rejected { .. }) && !lane.is_stuck(now)
}

/// How many of the first events it takes to reach `quota`.
fn within<'a>(events: impl IntoIterator<Item = &'a Message>, quota: Load) -> usize {
    let mut load = Load::default();
    for message in events {
        if load.reaches(1, quota) {
            break;
        }
        load.add(message);
    }
    load.events
}
