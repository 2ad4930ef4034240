//! The reader and the feed together, against a model of writers, the queue and a replication stream that breaks.
//! With odd seeds some keys are slow, so that backlogs are skipped and refilled.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::feed::{Buffer, Feed};
use super::reader::Reader;
use super::scan::{Page, Scan};
use crate::database::queue::{ScanSummary, Snapshot, Watermark};
use crate::message::{Load, Message};
use crate::ordering::schedule::{Concurrency, Schedule};

const PAGE: Load = Load {
    events: 8,
    bytes: 1 << 20,
};
const KEYS: u8 = 6;

/// A transaction that has taken its positions. Each writer holds its key's lock, so a key's positions are in commit
/// order.
struct Writer {
    key: u8,
    events: Vec<Message>,
    /// The commit is in the WAL, and no snapshot sees the commit yet.
    is_logged: bool,
}

struct World {
    random: fastrand::Rng,
    now: Instant,
    is_writing: bool,
    /// Every transaction has fewer events than this.
    most_events: i64,
    /// A bit for each key that the destination is slow for.
    slow_keys: u8,
    flying: Vec<Vec<Message>>,
    skipped: usize,
    last: i64,
    next_xid: u32,
    writers: BTreeMap<u32, Writer>,
    queue: BTreeMap<i64, Message>,
    /// What the server has yet to send, while there is a connection.
    wal: Option<VecDeque<Vec<Message>>>,
    buffer: Arc<Buffer>,
    /// Each key's committed positions that are not delivered yet.
    owed: HashMap<String, VecDeque<i64>>,
    /// Delivered, and not deleted yet.
    delivered: Vec<Message>,
    scanned: BTreeSet<i64>,
    from_the_wal: usize,
}

impl World {
    fn new(seed: u64, buffer: Arc<Buffer>) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            now: Instant::now(),
            is_writing: true,
            most_events: if seed.is_multiple_of(2) { 4 } else { 12 },
            slow_keys: if seed.is_multiple_of(2) {
                0
            } else {
                fastrand::Rng::with_seed(seed).u8(..)
            },
            flying: Vec::new(),
            skipped: 0,
            last: 100,
            next_xid: u32::MAX - 200,
            writers: BTreeMap::new(),
            queue: BTreeMap::new(),
            wal: None,
            buffer,
            owed: HashMap::new(),
            delivered: Vec::new(),
            scanned: BTreeSet::new(),
            from_the_wal: 0,
        }
    }

    /// What the writers and the stream do between any two steps of the relay.
    fn stir(&mut self) {
        for _ in 0..self.random.usize(..3) {
            match self.random.u8(..100) {
                0 if self.random.u8(..3) == 0 => self.break_the_stream(),
                1..20 if self.is_writing => self.begin(),
                20..60 => self.go_on(),
                60.. => self.stream(),
                _ => {}
            }
        }
    }

    fn begin(&mut self) {
        let key = self.random.u8(..KEYS);
        if self.writers.values().all(|writer| writer.key != key) {
            let (first, aggregate) = (self.last + 1, if key < 2 { "invoice" } else { "order" });
            self.last += self.random.i64(1..self.most_events);
            let events = (first..=self.last)
                .map(|position| crate::message::made_up(position, aggregate, key, 1))
                .collect();
            self.writers.insert(
                self.next_xid,
                Writer {
                    key,
                    events,
                    is_logged: false,
                },
            );
            self.next_xid = self.next_xid.wrapping_add(1);
        }
    }

    /// One writer rolls back, logs its commit, or becomes visible.
    fn go_on(&mut self) {
        let Some(xid) = self
            .random
            .choice(self.writers.keys().copied().collect::<Vec<_>>())
        else {
            return;
        };
        let writer = self.writers.remove(&xid).unwrap();
        if writer.is_logged {
            self.queue.extend(
                writer
                    .events
                    .into_iter()
                    .map(|event| (event.position(), event)),
            );
        } else if self.random.u8(..8) > 0 {
            self.owed
                .entry(writer.key.to_string())
                .or_default()
                .extend(writer.events.iter().map(Message::position));
            self.wal
                .iter_mut()
                .for_each(|wal| wal.push_back(writer.events.clone()));
            self.writers.insert(
                xid,
                Writer {
                    is_logged: true,
                    ..writer
                },
            );
        }
    }

    fn stream(&mut self) {
        match &mut self.wal {
            Some(wal) => match wal.pop_front() {
                // A transaction that only a scan can deal with.
                Some(_) if self.random.u8(..60) == 0 => self.buffer.interrupt(true),
                Some(events) => self.buffer.push(events, PAGE),
                None => {}
            },
            None => {
                self.wal = Some(VecDeque::new());
                self.buffer.interrupt(true);
            }
        }
    }

    fn break_the_stream(&mut self) {
        self.wal = None;
        self.buffer.interrupt(false);
    }

    fn run(&mut self, scan: &Scan) -> Option<Page> {
        let watermark = Watermark {
            last: self.last,
            epoch: 0,
        };
        if scan.unless_still == Some(watermark) {
            return None;
        }
        self.stir();
        let open_writers = self.writers.keys().copied().collect();
        self.stir();
        let snapshot = Snapshot {
            first_unborn: self.next_xid,
            running: self.writers.keys().copied().collect(),
        };
        let request = &scan.request;
        let is_skipped = |message| request.skipped.iter().any(|scope| scope.has(message));
        let rows = self.queue.range(request.after + 1..);
        let edge = rows.clone().nth(20).filter(|_| !request.skipped.is_empty());
        let edge = edge.map(|(at, _)| *at);
        let messages: Vec<_> = rows
            .take_while(|(at, _)| edge.is_none_or(|edge| **at <= edge))
            .filter(|(at, message)| {
                self.skipped += usize::from(is_skipped(message));
                request.partitions >> message.0.receipt.partition & 1 == 1
                    && !request.held.contains(at)
                    && !is_skipped(message)
            })
            .take(request.limit.events)
            .map(|(_, message)| message.clone())
            .collect();
        self.scanned.extend(messages.iter().map(Message::position));
        let last = messages.get(request.limit.events - 1);
        let stopped_at = last.map(Message::position).or(edge);
        let parked_keys = (scan.wants_parked_keys && stopped_at.is_none()).then(Vec::new);
        let summary = ScanSummary {
            watermark,
            open_writers,
            snapshot,
            stopped_at,
            ..ScanSummary::default()
        };
        Some(Page {
            summary,
            messages,
            left_some: false,
            parked_keys,
        })
    }

    fn deliver(&mut self, schedule: &mut Schedule) {
        self.flying.extend(schedule.take(self.now));
        for run in std::mem::take(&mut self.flying) {
            let is_slow = self.is_writing && self.slow_keys >> run[0].0.receipt.partition & 1 == 1;
            if is_slow && self.random.u8(..30) > 0 {
                self.flying.push(run);
                continue;
            }
            let owed = self.owed.get_mut(run[0].key()).unwrap().pop_front();
            assert_eq!(
                Some(run[0].position()),
                owed,
                "each key's next event, and no other"
            );
            self.from_the_wal += usize::from(!self.scanned.contains(&run[0].position()));
            schedule.confirmed(&run, 1, self.now);
            self.delivered.extend(run);
        }
    }

    /// A delete misses the rows that are not visible yet, and is repeated for those rows.
    fn delete(&mut self, schedule: &mut Schedule) {
        let gone = self.delivered.extract_if(.., |message| {
            self.queue.remove(&message.position()).is_some()
        });
        schedule.deleted(&gone.map(|message| message.0.receipt).collect::<Vec<_>>());
    }
}

/// Each run ends before the relay's once-a-minute look back, which would hide a missed event.
#[test]
fn scans_and_the_wal_give_each_event_once_and_in_order() {
    let (mut from_the_wal, mut from_scans, mut skipped) = (0, 0, 0);
    for seed in 0..150 {
        let mut feed = Feed::new();
        feed.only_wakes = false;
        let mut world = World::new(seed, Arc::clone(&feed.buffer));
        let mut reader = Reader::new(PAGE, Duration::from_millis(10), Some(feed), world.now);
        let mut schedule = Schedule::new(PAGE, {
            let concurrency = Concurrency {
                keys: 4,
                events_per_key: 1,
            };
            move |_| concurrency
        });
        schedule.keep(u64::MAX);

        let mut under_way = None;
        for step in 0..if world.slow_keys == 0 { 1500 } else { 3000 } {
            world.is_writing = step < 1200;
            world.now += Duration::from_millis(5);
            world.stir();
            if step % 5 == 0 {
                schedule.make_room(world.now);
            }
            if let Some(scan) = reader.read(&mut schedule, world.now) {
                under_way = Some(world.run(&scan));
            }
            world.stir();
            match world.random.u8(..40) {
                0 if world.is_writing && under_way.take().is_some() => {
                    reader.scan_failed(&mut schedule, world.now);
                }
                1 if world.is_writing && world.random.u8(..8) == 0 => reader.start_over(world.now),
                // The lease runs out and comes back, and what waited in memory must be read again.
                2 if world.is_writing && world.random.u8(..4) == 0 => {
                    schedule.keep(0);
                    schedule.keep(u64::MAX);
                    reader.start_over(world.now);
                }
                2..24 => under_way
                    .take()
                    .into_iter()
                    .for_each(|page| reader.scanned(page, &mut schedule, world.now)),
                _ => {}
            }
            world.deliver(&mut schedule);
            if world.random.bool() {
                world.delete(&mut schedule);
            }
        }
        assert!(
            world.owed.values().all(VecDeque::is_empty) && world.queue.is_empty(),
            "seed {seed}"
        );
        skipped += world.skipped;
        (from_the_wal, from_scans) = (
            from_the_wal + world.from_the_wal,
            from_scans + world.scanned.len(),
        );
    }
    assert!(
        from_the_wal > 5000 && from_scans > 5000 && skipped > 5000,
        "{from_the_wal} from the WAL, {from_scans} from scans, {skipped} skipped"
    );
}
