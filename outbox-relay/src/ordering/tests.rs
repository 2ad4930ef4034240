//! The schedule against a model of the queue and of a destination that fails, hangs and recovers.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::schedule::{Concurrency, Schedule};
use crate::message::{Load, Message};

const PAGE: Load = Load {
    events: 20,
    bytes: 40_000,
};

struct World {
    random: fastrand::Rng,
    now: Instant,
    schedule: Schedule,
    queue: BTreeMap<i64, Message>,
    after: i64,
    flying: Vec<Vec<Message>>,
    last_delivered: HashMap<(String, String), i64>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut schedule = Schedule::new(
            PAGE,
            Concurrency {
                keys: random.usize(4..40),
                events_per_key: 1 + random.usize(0..2) * 4,
            },
        );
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
                Message::made_up(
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
            after: 0,
            flying: vec![],
            last_delivered: HashMap::new(),
        }
    }

    /// One turn of the relay. An event that is `broken` fails, at once or after a long silence.
    fn step(&mut self, broken: impl Fn(&Message) -> bool) {
        self.now += Duration::from_millis(100);
        self.schedule.make_room(self.now);
        if self.schedule.has_room() {
            self.after = self
                .after
                .min(self.schedule.resume(self.now).unwrap_or(i64::MAX) - 1);
            let (held, mut page) = (self.schedule.held_after(self.after), Load::default());
            for (position, message) in self
                .queue
                .range(self.after + 1..)
                .filter(|(at, _)| !held.contains(at))
            {
                self.schedule.admit(message.clone(), self.now);
                self.after = *position;
                page.add(message);
                if page.reaches(1, PAGE) {
                    break;
                }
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

    fn deliver(&mut self, run: &[Message]) {
        for message in run {
            let lane = (message.aggregate().to_owned(), message.key().to_owned());
            assert!(
                self.last_delivered.insert(lane, message.position()) < Some(message.position()),
                "order"
            );
            self.queue.remove(&message.position());
        }
        self.schedule.confirmed(run, self.now);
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
        world.schedule.resume(world.now);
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
        Message::made_up(
            number + 1,
            &format!("down{}", number / 19),
            (number % 19).try_into().unwrap(),
            10,
        )
    });
    world.queue = broken
        .chain([Message::made_up(401, "up", 0, 10)])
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
