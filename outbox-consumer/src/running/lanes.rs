//! Keeps each key's messages in order, and gives out a key to one transaction at a time. It has no I/O.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

pub(super) struct Lanes<K, T> {
    /// A key that is out has a lane too, though that may be empty.
    lanes: HashMap<K, VecDeque<Item<T>>>,
    /// The keys that have messages and are not out, longest waiting first.
    ready: VecDeque<K>,
}

struct Item<T> {
    value: T,
    goes_alone: bool,
}

/// For each of some keys, its first messages.
pub(super) type Batch<K, T> = Vec<(K, Vec<T>)>;

impl<K: Clone + Eq + Hash, T> Lanes<K, T> {
    pub fn new() -> Self {
        Self {
            lanes: HashMap::new(),
            ready: VecDeque::new(),
        }
    }

    pub fn push(&mut self, key: K, value: T) {
        if let Entry::Vacant(_) = self.lanes.entry(key.clone()) {
            self.ready.push_back(key.clone());
        }
        self.lanes.entry(key).or_default().push_back(Item {
            value,
            goes_alone: false,
        });
    }

    /// Up to `size` messages. It leaves a like share of the keys for each of the other `idle` workers.
    pub fn take(&mut self, size: usize, idle: usize) -> Option<Batch<K, T>> {
        let (mut batch, mut room) = (Vec::new(), size);
        for _ in 0..self.ready.len().div_ceil(idle) {
            let key = self.ready.front()?.clone();
            let lane = self.lanes.get_mut(&key)?;
            let sharing = lane
                .iter()
                .take(room)
                .take_while(|item| !item.goes_alone)
                .count();
            if room == 0 || sharing == 0 && !batch.is_empty() {
                break;
            }
            self.ready.pop_front();
            batch.push((
                key,
                lane.drain(..sharing.max(1))
                    .map(|item| item.value)
                    .collect(),
            ));
            room = if sharing == 0 { 0 } else { room - sharing };
        }
        (!batch.is_empty()).then_some(batch)
    }

    /// Takes a key back, with those of its messages that must come again.
    pub fn give_back(&mut self, key: K, unfinished: Vec<T>, goes_alone: bool) {
        let Entry::Occupied(mut lane) = self.lanes.entry(key) else {
            return;
        };
        unfinished
            .into_iter()
            .rev()
            .for_each(|value| lane.get_mut().push_front(Item { value, goes_alone }));
        if lane.get().is_empty() {
            lane.remove();
        } else {
            self.ready.push_back(lane.key().clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::Lanes;

    #[test]
    fn every_message_finishes_once_and_in_order_whatever_fails() {
        for seed in 0..200 {
            let (mut random, mut lanes) = (fastrand::Rng::with_seed(seed), Lanes::new());
            let (mut pushed, mut finished, mut out) = ([0; 5], [0; 5], Vec::new());
            for step in 0..2000 {
                if step < 300 && random.bool() {
                    let key = random.usize(..5);
                    lanes.push(key, pushed[key]);
                    pushed[key] += 1;
                }
                let size = random.usize(1..8);
                out.extend(lanes.take(size, random.usize(1..4)).inspect(|batch| {
                    assert!(
                        batch
                            .iter()
                            .map(|(_, numbers)| numbers.len())
                            .sum::<usize>()
                            <= size
                    );
                }));
                let mut keys = HashSet::new();
                assert!(
                    out.iter().flatten().all(|(key, _)| keys.insert(*key)),
                    "a key is out twice, seed {seed}"
                );
                if !out.is_empty() && random.bool() {
                    let (batch, fails) = (
                        out.swap_remove(random.usize(..out.len())),
                        random.u8(..4) == 0,
                    );
                    for (key, mut numbers) in batch {
                        for number in numbers.extract_if(.., |_| !fails) {
                            assert_eq!(number, finished[key], "seed {seed}");
                            finished[key] += 1;
                        }
                        lanes.give_back(key, numbers, random.bool());
                    }
                }
            }
            assert_eq!((finished, lanes.lanes.len()), (pushed, 0), "seed {seed}");
        }
    }
}
