//! The schedule against a model of the queue and of a destination that fails, hangs and recovers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::schedule::{Concurrency, Schedule};
use crate::message::{Load, Message, Scope};

const PAGE: Load = Load {
    events: 20,
    bytes: 40_000,
};

struct World {
    random: fastrand::Rng,
    now: Instant,
    schedule: Schedule,
    queue: BTreeMap<i64, Message>,
    last: i64,
    after: i64,
    flying: Vec<Vec<Message>>,
    last_delivered: HashMap<(String, String), i64>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut schedule = Schedule::new(PAGE, {
            let concurrency = Concurrency {
                keys: random.usize(4..40),
                events_per_key: 1 + random.usize(0..2) * 4,
            };
            move |_| concurrency
        });
        schedule.keep(u64::MAX);
        let queue = (1..=1500).map(|position| {
            let aggregate = if position < 600 || random.bool() {
                "down"
            } else {
                "up"
            };
            let key = if random.bool() { 0 } else { random.u8(..) };
            (
                position,
                crate::message::made_up(
                    position,
                    aggregate,
                    key,
                    if random.u8(..50) == 0 { 9000 } else { 10 },
                ),
            )
        });
        let queue = queue.collect();
        Self {
            random,
            now: Instant::now(),
            schedule,
            queue,
            last: 1500,
            after: 0,
            flying: vec![],
            last_delivered: HashMap::new(),
        }
    }

    /// The modelled destination takes four keys at once.
    fn with_runs_of(seed: u64, events_per_key: usize) -> Self {
        let mut schedule = Schedule::new(PAGE, {
            let concurrency = Concurrency {
                keys: 4,
                events_per_key,
            };
            move |_| concurrency
        });
        schedule.keep(u64::MAX);
        Self {
            schedule,
            ..Self::new(seed)
        }
    }

    /// One turn of the relay. An event that is `broken` fails, at once or after a long silence.
    fn step(&mut self, broken: impl Fn(&Message) -> bool) {
        self.now += Duration::from_millis(100);
        self.schedule.make_room(self.now);
        self.schedule.rejoin(self.after, self.now);
        if let Some(refill) = self.schedule.start_refill(self.after) {
            let skipped = self.schedule.skipped(Some(&refill), 0);
            let (messages, stopped_at) = self.read(refill.after, refill.limit, &skipped);
            self.schedule.refilled(&refill, messages, stopped_at);
            self.schedule.rejoin(self.after, self.now);
        }
        if self.schedule.has_room() {
            self.schedule.skip(self.after);
            let skipped = self.schedule.skipped(None, self.random.usize(..20));
            let (messages, stopped_at) = self.read(self.after, PAGE, &skipped);
            self.after = stopped_at.unwrap_or(self.last);
            for message in messages {
                self.schedule.admit(message, self.now);
            }
        }
        assert!(!self.schedule.load().reaches(13, PAGE), "memory is bounded");
        self.flying.extend(self.schedule.take(self.now));
        let lanes: BTreeSet<_> = self
            .flying
            .iter()
            .map(|run| (run[0].aggregate(), run[0].key()))
            .collect();
        assert_eq!(
            lanes.len(),
            self.flying.len(),
            "a key has one run in flight"
        );
        for run in std::mem::take(&mut self.flying) {
            match (broken(&run[0]), self.random.u8(..30)) {
                (true, 0) | (false, 0..2) => self.schedule.failed(&run[0], "down", self.now),
                (true, _) | (false, 2..5) => self.flying.push(run),
                (false, _) => self.deliver(&run),
            }
        }
    }

    fn read(&self, after: i64, limit: Load, skipped: &[Scope]) -> (Vec<Message>, Option<i64>) {
        let (held, mut page) = (self.schedule.held_after(after), Vec::new());
        for (position, message) in self.queue.range(after + 1..) {
            if !held.contains(position) && !skipped.iter().any(|scope| scope.has(message)) {
                page.push(message.clone());
                if Load::of(&page).reaches(1, limit) {
                    return (page, Some(*position));
                }
            }
        }
        (page, None)
    }

    /// Now and then a run is cut short.
    fn deliver(&mut self, whole: &[Message]) {
        let is_cut = whole.len() > 1 && self.random.u8(..4) == 0;
        let events = if is_cut {
            self.random.usize(..whole.len())
        } else {
            whole.len()
        };
        let run = &whole[..events];
        for message in run {
            let lane = (message.aggregate().to_owned(), message.key().to_owned());
            assert!(
                self.last_delivered.insert(lane, message.position()) < Some(message.position()),
                "order"
            );
            self.queue.remove(&message.position());
        }
        self.schedule.confirmed(whole, events, self.now);
        self.schedule.deleted(
            &run.iter()
                .map(|message| message.0.receipt)
                .collect::<Vec<_>>(),
        );
    }

    fn run_until_only(&mut self, broken: impl Fn(&Message) -> bool + Copy) {
        for _ in 0..20_000 {
            self.step(broken);
            if self.queue.values().all(broken) {
                return;
            }
        }
        panic!(
            "{} sound events wait behind broken ones",
            self.queue.values().filter(|event| !broken(event)).count()
        );
    }
}

#[test]
fn what_is_broken_holds_up_nothing_else_and_keeps_its_order() {
    for seed in 0..12 {
        let mut world = World::new(seed);
        world.run_until_only(|message| message.aggregate() == "down");
        world.run_until_only(|message| message.aggregate() == "down" && message.key() == "0");
        world.run_until_only(|_| false);
        (0..3).for_each(|_| world.step(|_| false));
        assert!(
            world.schedule.is_empty() && world.schedule.load() == Load::default(),
            "seed {seed}"
        );
    }
}

#[test]
fn many_broken_aggregates_hold_up_no_other() {
    let mut world = World::new(1);
    let broken = (0..400).map(|number| {
        crate::message::made_up(
            number + 1,
            &format!("down{}", number / 19),
            (number % 19).try_into().unwrap(),
            10,
        )
    });
    world.queue = broken
        .chain([crate::message::made_up(401, "up", 0, 10)])
        .map(|message| (message.position(), message))
        .collect();
    world.run_until_only(|message| message.aggregate() != "up");
    world.run_until_only(|_| false);
}

#[test]
fn partitions_that_come_and_go_keep_their_order() {
    for seed in 0..12 {
        let mut world = World::new(seed);
        for _ in 0..100 {
            world.schedule.keep(world.random.u64(..));
            world.after = 0;
            (0..world.random.u8(1..20)).for_each(|_| world.step(|message| message.key() == "7"));
        }
        world.schedule.keep(0);
        (0..100).for_each(|_| world.step(|_| false));
        assert_eq!(
            (world.schedule.busy(), world.schedule.load()),
            (0, Load::default()),
            "seed {seed}"
        );
        world.schedule.keep(u64::MAX);
        world.after = 0;
        world.run_until_only(|_| false);
    }
}

/// A step is a tick and a read, and each key in flight moves one event in it.
#[test]
fn a_new_event_does_not_wait_for_the_backlog_of_healthy_keys() {
    for (busy_keys, aggregate) in [(1, "busy"), (1, "other"), (3, "busy"), (200, "other")] {
        let mut world = World::with_runs_of(3, 1);
        let busy = (1..1500).zip((0..busy_keys).cycle());
        world.queue = busy
            .map(|(position, key)| crate::message::made_up(position, "busy", key, 10))
            .chain([crate::message::made_up(1500, aggregate, 255, 10)])
            .map(|message| (message.position(), message))
            .collect();
        (0..20).for_each(|_| world.step(|_| false));
        assert!(
            !world.queue.contains_key(&1500) && world.queue.len() > 1400,
            "{aggregate} behind {busy_keys} keys"
        );
        world.run_until_only(|_| false);
    }
}

/// The destination takes all that a refill brings, so both keys always need another refill.
#[test]
fn backlogs_that_are_far_apart_take_turns() {
    let mut world = World::with_runs_of(5, 100);
    world.queue = (1..=1500)
        .map(|position| crate::message::made_up(position, "busy", u8::from(position > 1200), 10))
        .map(|message| (message.position(), message))
        .collect();
    (0..100).for_each(|_| world.step(|_| true));
    let mut runs = std::mem::take(&mut world.flying);
    world.now += Duration::from_secs(10);
    let mut delivered = [0, 0];
    for _ in 0..12 {
        runs.extend(world.schedule.take(world.now));
        while let Some(run) = runs.pop() {
            delivered[usize::from(run[0].key() == "1")] += run.len();
            world.schedule.confirmed(&run, run.len(), world.now);
            for message in run {
                world.queue.remove(&message.position());
                world.schedule.deleted(&[message.0.receipt]);
            }
            runs.extend(world.schedule.take(world.now));
        }
        world.schedule.rejoin(world.after, world.now);
        let refill = world.schedule.start_refill(world.after).unwrap();
        let (messages, stopped_at) = world.read(refill.after, refill.limit, &[]);
        world.schedule.refilled(&refill, messages, stopped_at);
    }
    assert!(
        delivered.iter().all(|events| *events >= 90),
        "{delivered:?}"
    );
}
