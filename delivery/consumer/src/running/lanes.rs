//! Keeps each key's messages in order, and gives out a key to one transaction at a time. It has no I/O.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

pub(super) struct Lanes<K, T> {
    /// A key that is out has a lane too, though that may be empty.
    by_key: HashMap<K, VecDeque<Item<T>>>,
    /// The keys that have messages and are not out, longest waiting first.
    ready: VecDeque<K>,
    /// The same, of those whose first message is to be stored rather than handled.
    ready_for_storing: VecDeque<K>,
}

struct Item<T> {
    value: T,
    goes_alone: bool,
    /// Such messages are at the front of their lane.
    is_for_storing: bool,
}

/// For each of some keys, its first messages.
pub(super) type Batch<K, T> = Vec<(K, Vec<T>)>;

impl<K: Clone + Eq + Hash, T> Lanes<K, T> {
    pub fn new() -> Self {
        Self {
            by_key: HashMap::new(),
            ready: VecDeque::new(),
            ready_for_storing: VecDeque::new(),
        }
    }

    pub fn push(&mut self, key: K, value: T) {
        if let Entry::Vacant(_) = self.by_key.entry(key.clone()) {
            self.ready.push_back(key.clone());
        }
        self.by_key.entry(key).or_default().push_back(Item {
            value,
            goes_alone: false,
            is_for_storing: false,
        });
    }

    /// Marks the messages that the key has now.
    pub fn mark_for_storing(&mut self, key: &K) {
        let Some(lane) = self.by_key.get_mut(key) else {
            return;
        };
        let was_marked = lane.front().is_none_or(|first| first.is_for_storing);
        let unmarked = lane
            .iter_mut()
            .rev()
            .take_while(|item| !item.is_for_storing);
        unmarked.for_each(|item| item.is_for_storing = true);
        if !was_marked && let Some(index) = self.ready.iter().rposition(|ready| ready == key) {
            self.ready_for_storing.extend(self.ready.remove(index));
        }
    }

    pub fn has_ready_keys(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn has_keys_to_store(&self) -> bool {
        !self.ready_for_storing.is_empty()
    }

    /// The key with the most messages that wait, if any do, and their number.
    pub fn longest(&self) -> Option<(K, usize)> {
        let (key, lane) = self.by_key.iter().max_by_key(|(_, lane)| lane.len())?;
        (!lane.is_empty()).then(|| (key.clone(), lane.len()))
    }

    /// Up to `size` messages. It leaves a like share of the keys for each of the other `idle` workers.
    pub fn take(&mut self, size: usize, idle: usize) -> Option<Batch<K, T>> {
        Self::take_from(&mut self.ready, &mut self.by_key, size, idle)
    }

    pub fn take_for_storing(&mut self, size: usize) -> Option<Batch<K, T>> {
        Self::take_from(&mut self.ready_for_storing, &mut self.by_key, size, 1)
    }

    fn take_from(
        ready: &mut VecDeque<K>,
        lanes: &mut HashMap<K, VecDeque<Item<T>>>,
        size: usize,
        idle: usize,
    ) -> Option<Batch<K, T>> {
        let (mut batch, mut room) = (Vec::new(), size);
        for _ in 0..ready.len().div_ceil(idle) {
            let key = ready.front()?.clone();
            let lane = lanes.get_mut(&key)?;
            let is_for_storing = lane.front()?.is_for_storing;
            let shares =
                |item: &&Item<T>| !item.goes_alone && item.is_for_storing == is_for_storing;
            let sharing = lane.iter().take(room).take_while(shares).count();
            if room == 0 || sharing == 0 && !batch.is_empty() {
                break;
            }
            ready.pop_front();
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
        let Entry::Occupied(mut lane) = self.by_key.entry(key) else {
            return;
        };
        let is_for_storing = lane.get().front().is_some_and(|first| first.is_for_storing);
        unfinished.into_iter().rev().for_each(|value| {
            lane.get_mut().push_front(Item {
                value,
                goes_alone,
                is_for_storing,
            })
        });
        if lane.get().is_empty() {
            lane.remove();
        } else if is_for_storing {
            self.ready_for_storing.push_back(lane.key().clone());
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
                    if random.u8(..10) == 0 {
                        lanes.mark_for_storing(&key);
                    }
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
                out.extend(lanes.take_for_storing(size));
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
            assert_eq!((finished, lanes.by_key.len()), (pushed, 0), "seed {seed}");
        }
    }
}
