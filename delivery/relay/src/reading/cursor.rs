//! Where the next scan of the queue starts. This module has no I/O.
//!
//! A scan from the start would walk every dead row behind an old snapshot. But a lower position can become visible
//! after a higher one, so a scan may skip only positions whose writers are known to have finished.
//!
//! Each scan reads three things in order: the last position taken; the open writers, which are the transactions that
//! hold positions now; and the rows, with their snapshot. Every position up to the last one taken is then visible,
//! rolled back, or an open writer's. An open writer's positions are above the last position of the scan before the
//! writer was first seen. The cursor waits one scan for the writer, then moves on, and goes back once the writer has
//! finished.

use std::collections::HashMap;

use crate::database::queue::{ScanSummary, Watermark};

#[derive(Debug, Default)]
pub(crate) struct Cursor {
    after: i64,
    last: i64,
    epoch: i64,
    /// For each open writer's transaction id, a position below all of that writer's positions.
    open_writers: HashMap<u32, i64>,
}

impl Cursor {
    /// The next scan reads the positions above this one.
    pub fn after(&self) -> i64 {
        self.after
    }

    /// Every position up to this one has been read, or never will be visible.
    pub fn floor(&self) -> i64 {
        self.open_writers
            .values()
            .copied()
            .fold(self.after, i64::min)
    }

    /// Makes the next scan include `position`. A scan that is under way must be thrown away.
    pub fn rewind(&mut self, position: i64) {
        self.after = self.after.min(position - 1);
    }

    /// The current watermark, if no new row can appear without changing the watermark.
    pub fn at_rest(&self) -> Option<Watermark> {
        (self.after == self.last && self.last > 0 && self.open_writers.is_empty()).then_some(
            Watermark {
                last: self.last,
                epoch: self.epoch,
            },
        )
    }

    /// Whether the positions in a scan mean what they meant in the previous scan.
    pub fn agrees_with(&self, seen: &ScanSummary) -> bool {
        seen.watermark.epoch == self.epoch && seen.watermark.last >= self.last
    }

    /// Moves past a scan that started at [`after`](Self::after). Returns false if the scan may have missed an earlier
    /// event, in which case its rows must not be used.
    pub fn advance(&mut self, seen: &ScanSummary) -> bool {
        let started_after = self.after;
        if !self.agrees_with(seen) {
            *self = Self {
                epoch: seen.watermark.epoch,
                ..Self::default()
            };
        }
        let mut back = self.after;
        self.open_writers.retain(|xid, below| {
            let running = seen.snapshot.is_running(*xid);
            if !running {
                back = back.min(*below);
            }
            running
        });
        let complete = back >= started_after;
        let mut next = if complete {
            seen.stopped_at.unwrap_or(i64::MAX).min(seen.watermark.last)
        } else {
            back
        };
        for xid in seen
            .open_writers
            .iter()
            .filter(|xid| seen.snapshot.is_running(**xid))
        {
            self.open_writers.entry(*xid).or_insert_with(|| {
                // The first scan knows no lower bound for the writer's positions, so the cursor does not wait.
                if self.last > 0 {
                    next = next.min(self.last);
                }
                self.last
            });
        }
        (self.after, self.last) = (next, seen.watermark.last);
        complete
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;
    use crate::database::queue::Snapshot;

    fn up_to(last: i64) -> ScanSummary {
        ScanSummary {
            watermark: Watermark { last, epoch: 0 },
            ..ScanSummary::default()
        }
    }

    /// Transactions that take positions and commit at any moment, also between the statements of a scan.
    struct Model {
        random: fastrand::Rng,
        last: i64,
        next_xid: u32,
        open: BTreeMap<u32, Vec<i64>>,
        visible: BTreeSet<i64>,
    }

    impl Model {
        fn stir(&mut self) {
            for _ in 0..self.random.usize(0..4) {
                let chosen = self
                    .random
                    .choice(self.open.keys().copied().collect::<Vec<_>>());
                match (self.random.u8(0..8), chosen) {
                    (0..3, Some(xid)) => self.visible.extend(self.open.remove(&xid).unwrap()),
                    (3, Some(xid)) => drop(self.open.remove(&xid)),
                    (4, Some(xid)) => self.stamp(xid),
                    _ => {
                        self.stamp(self.next_xid);
                        self.next_xid = self.next_xid.wrapping_add(1);
                    }
                }
            }
        }

        fn stamp(&mut self, xid: u32) {
            self.last += 1;
            self.open.entry(xid).or_default().push(self.last);
        }
    }

    #[test]
    fn a_usable_scan_never_passes_over_a_visible_row() {
        for seed in 0..300 {
            let (random, next_xid) = (fastrand::Rng::with_seed(seed), u32::MAX - 50);
            let mut model = Model {
                random,
                last: 100,
                next_xid,
                open: BTreeMap::new(),
                visible: BTreeSet::new(),
            };
            let (mut cursor, mut taken) = (Cursor::default(), 0);
            for _ in 0..200 {
                model.stir();
                let last = model.last;
                model.stir();
                let open_writers = model.open.keys().copied().collect();
                model.stir();
                let snapshot = Snapshot {
                    first_unborn: model.next_xid,
                    running: model.open.keys().copied().collect(),
                };
                let rows: Vec<i64> = model
                    .visible
                    .range(cursor.after() + 1..)
                    .take(3)
                    .copied()
                    .collect();
                let stopped_at = rows.get(2).copied();
                if cursor.advance(&ScanSummary {
                    open_writers,
                    snapshot,
                    stopped_at,
                    ..up_to(last)
                }) {
                    assert!(rows.iter().eq(model.visible.iter().take(3)), "seed {seed}");
                    taken += rows
                        .iter()
                        .filter(|position| model.visible.remove(position))
                        .count();
                }
            }
            assert!(taken > 50 && cursor.last > 300, "seed {seed}");
        }
    }

    #[test]
    fn a_writer_that_never_ends_does_not_pin_the_cursor() {
        let snapshot: Snapshot = "4294967303:4294967305:4294967303".parse().unwrap();
        let seen = |last| ScanSummary {
            open_writers: vec![7],
            snapshot: snapshot.clone(),
            ..up_to(last)
        };
        let mut cursor = Cursor::default();
        assert!(cursor.advance(&up_to(10)));
        assert!(cursor.advance(&seen(20)) && cursor.advance(&seen(30)));
        assert_eq!((cursor.after(), cursor.at_rest()), (30, None));
        assert!(!cursor.advance(&ScanSummary {
            snapshot: "9:9:".parse().unwrap(),
            ..up_to(30)
        }));
        assert_eq!(cursor.after(), 10);
    }
}
