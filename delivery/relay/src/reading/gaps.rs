//! Where the next scan reads, for a database that cannot list its open writers. This module has no I/O.
//!
//! A position that no scan has seen may become a row at any time, or never. Each scan therefore reads the gaps below
//! the cursor together with the rows above the cursor, in one snapshot and in order. No row is then read before a lower
//! one that is visible.
//!
//! Gaps are merged to keep them few. Merging costs only time: in a gap, a scan leaves out the rows that are held,
//! parked, skipped or another relay's.
//!
//! Positions start again when the table is emptied. The record of what has been read is therefore trusted only while a
//! witness remains: the first, the last or the middle row that the previous scan saw.

use std::ops::RangeInclusive;

use crate::database::queue::{Below, ScanRequest, ScanSummary, Witness};
use crate::message::Load;

const MOST_RUNS: usize = 32;
/// Up to this many rows are cheaper to read again than to remember.
const FEW_ROWS: usize = 64;

pub(crate) struct Gaps {
    page: Load,
    /// The ranges of positions that have been read, in order. The last range ends at the cursor.
    runs: Vec<RangeInclusive<i64>>,
    witnesses: Vec<Witness>,
    epoch: i64,
    /// The row limit of the next scan, which follows the size of the last full page. The database must read a row to
    /// measure it, even if the row then does not fit the page.
    events: usize,
}

impl Gaps {
    pub fn new(page: Load) -> Self {
        Self {
            page,
            runs: Vec::new(),
            witnesses: Vec::new(),
            epoch: 0,
            events: page.events.min(FEW_ROWS),
        }
    }

    /// The highest position that has been read.
    pub fn after(&self) -> i64 {
        self.runs.last().map_or(0, |run| *run.end())
    }

    /// Adds the gaps below `request.after` to the request, and removes the held positions that the scan cannot meet.
    pub fn complete(&self, request: &mut ScanRequest) {
        let (mut gaps, mut end) = (Vec::new(), 0);
        for run in &self.runs {
            let gap = end + 1..=request.after.min(run.start() - 1);
            if !gap.is_empty() {
                gaps.push(gap);
            }
            end = *run.end();
        }
        request.held.retain(|position| {
            *position > request.after || gaps.iter().any(|gap| gap.contains(position))
        });
        request.limit.events = request.limit.events.min(self.events);
        let ends = self.witnesses.iter().take(2);
        request.below = Below {
            gaps,
            has_merged_gaps: self.runs.len() == MOST_RUNS,
            witnesses: self.witnesses.clone(),
            middle: ends.map(|witness| witness.seq / 2).sum(),
        };
    }

    /// Whether the positions in a scan mean what they meant in the previous scan.
    pub fn agrees_with(&self, seen: &ScanSummary) -> bool {
        seen.table.has_witness && seen.watermark.epoch == self.epoch
    }

    /// Makes the next scan include `position` and all later positions. A scan that is under way must be thrown away.
    pub fn rewind(&mut self, position: i64) {
        self.runs.retain(|run| *run.start() < position);
        if let Some(run) = self.runs.last_mut() {
            *run = *run.start()..=(position - 1).min(*run.end());
        }
    }

    /// Moves past a scan that started at [`after`](Self::after). Returns false if the scan may have missed an earlier
    /// event, in which case its rows must not be used.
    pub fn advance(&mut self, seen: &ScanSummary, has_backlog: bool) -> bool {
        let table = &seen.table;
        let complete = self.runs.is_empty() || self.agrees_with(seen);
        self.epoch = seen.watermark.epoch;
        self.witnesses = table
            .ends
            .into_iter()
            .flatten()
            .chain(table.middle)
            .collect();
        let few = self.page.events.min(FEW_ROWS);
        if seen.stopped_at.is_some() {
            self.events = (2 * table.read.len()).clamp(few, self.page.events);
        }
        let is_small = table
            .ends
            .is_none_or(|[first, last]| last.seq.abs_diff(first.seq) < few as u64 / 2);
        if !complete || is_small && seen.stopped_at.is_none() && !has_backlog {
            self.runs.clear();
        } else {
            self.note(&table.read);
            // The table's counter can be set back to just above the last row, so higher positions may be used again.
            self.rewind(seen.watermark.last.saturating_add(1));
        }
        complete
    }

    fn note(&mut self, read: &[i64]) {
        let mut all = std::mem::take(&mut self.runs);
        all.extend(read.iter().map(|&position| position..=position));
        all.sort_by_key(|run| *run.start());
        for run in all {
            match self.runs.last_mut() {
                Some(last) if run.start() - 1 <= *last.end() => {
                    *last = *last.start()..=*run.end().max(last.end())
                }
                _ => self.runs.push(run),
            }
        }
        if self.runs.len() > MOST_RUNS {
            // Forgetting a run merges the gaps beside it. Keep the longest runs, and the last, which ends at the
            // cursor.
            let last = self.runs.pop();
            self.runs.sort_by_key(|run| run.start() - run.end());
            self.runs.truncate(MOST_RUNS - 1);
            self.runs.sort_by_key(|run| *run.start());
            self.runs.extend(last);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::database::queue::{TableSummary, Watermark};

    const PAGE: Load = Load {
        events: 4,
        bytes: usize::MAX,
    };

    #[derive(Clone, Copy)]
    struct Row {
        mark: u32,
        is_wanted: bool,
    }

    /// Writers that commit in any order or never, and a counter that leaves holes and starts again.
    struct Model {
        random: fastrand::Rng,
        counter: i64,
        step: i64,
        epoch: i64,
        open: Vec<i64>,
        rows: BTreeMap<i64, Row>,
    }

    impl Model {
        fn stir(&mut self) {
            for _ in 0..self.random.usize(0..8) {
                match self.random.u16(0..1000) {
                    0 => (self.counter, self.open, self.rows) = Default::default(),
                    1..3 => {
                        self.epoch += 1;
                        self.rows.values_mut().for_each(|row| row.is_wanted = true);
                    }
                    3..450 if !self.open.is_empty() => {
                        let seq = self.open.swap_remove(self.random.usize(..self.open.len()));
                        let (mark, fate) = (self.random.u32(..), self.random.u8(0..10));
                        if fate > 0 {
                            self.rows.insert(
                                seq,
                                Row {
                                    mark,
                                    is_wanted: fate > 3,
                                },
                            );
                        }
                    }
                    _ => {
                        self.counter += self.step;
                        self.open.push(self.counter);
                    }
                }
            }
        }

        fn scan(
            &self,
            ScanRequest {
                after,
                below,
                limit,
                ..
            }: &ScanRequest,
        ) -> ScanSummary {
            let is_in_gap = |seq| below.gaps.iter().any(|gap| gap.contains(seq));
            let read: Vec<i64> = self
                .rows
                .iter()
                .filter(|(seq, row)| *seq > after || row.is_wanted && is_in_gap(*seq))
                .map(|(seq, _)| *seq)
                .take(limit.events)
                .collect();
            let witnesses = || {
                self.rows.iter().map(|(&seq, row)| Witness {
                    seq,
                    mark: row.mark,
                })
            };
            let ends = witnesses().next().zip(witnesses().next_back());
            ScanSummary {
                watermark: Watermark {
                    last: ends.map_or(0, |(_, last)| last.seq),
                    epoch: self.epoch,
                },
                stopped_at: read.get(limit.events - 1).copied(),
                table: TableSummary {
                    has_witness: witnesses().any(|witness| below.witnesses.contains(&witness)),
                    ends: ends.map(Into::into),
                    middle: witnesses().rfind(|witness| witness.seq <= below.middle),
                    read,
                },
                ..ScanSummary::default()
            }
        }
    }

    #[test]
    fn a_usable_scan_never_passes_over_a_visible_row() {
        let mut most_gaps = 0;
        for seed in 0..100 {
            let mut model = Model {
                random: fastrand::Rng::with_seed(seed),
                counter: 0,
                step: if seed % 2 == 0 { 1 } else { 3 },
                epoch: 0,
                open: Vec::new(),
                rows: BTreeMap::new(),
            };
            let (mut gaps, mut taken) = (Gaps::new(PAGE), 0);
            for _ in 0..300 {
                model.stir();
                let mut request = ScanRequest {
                    after: gaps.after(),
                    limit: PAGE,
                    ..ScanRequest::default()
                };
                gaps.complete(&mut request);
                most_gaps = request.below.gaps.len().max(most_gaps);
                let seen = model.scan(&request);
                if !gaps.advance(&seen, false) {
                    continue;
                }
                let end = seen.stopped_at.unwrap_or(i64::MAX);
                model.rows.retain(|seq, row| {
                    let is_due = row.is_wanted && *seq <= end;
                    assert!(!is_due || seen.table.read.contains(seq), "seed {seed}");
                    taken += usize::from(is_due);
                    !is_due
                });
            }
            assert!(taken > 150, "seed {seed}");
        }
        assert_eq!(most_gaps, MOST_RUNS);
    }
}
