//! How far the scans have read the queue. This module has no I/O.

use super::cursor::Cursor;
use super::gaps::Gaps;
use crate::database::queue::{ScanRequest, ScanSummary, Watermark};
use crate::ordering::schedule::{Refill, Schedule};

/// A backlog is worth a filter in the query once this many of its events have been read and dropped.
const WORTH_SKIPPING: usize = 16;

pub(super) enum ScanPosition {
    /// For a database that lists its open writers.
    Cursor(Cursor),
    /// For a database that does not: each scan reads the unseen positions below the cursor again.
    Gaps(Gaps),
}

impl ScanPosition {
    /// The next scan reads the positions above this one.
    pub fn after(&self) -> i64 {
        match self {
            Self::Cursor(cursor) => cursor.after(),
            Self::Gaps(gaps) => gaps.after(),
        }
    }

    /// Every position up to this one has been read, or never will be visible.
    pub fn floor(&self) -> i64 {
        match self {
            Self::Cursor(cursor) => cursor.floor(),
            Self::Gaps(_) => 0,
        }
    }

    /// The current watermark, if no new row can appear without changing the watermark.
    pub fn at_rest(&self) -> Option<Watermark> {
        match self {
            Self::Cursor(cursor) => cursor.at_rest(),
            Self::Gaps(_) => None,
        }
    }

    /// Whether a look back for missed rows is a scan from the start, instead of a separate query.
    pub fn looks_back_by_rescanning(&self) -> bool {
        matches!(self, Self::Gaps(_))
    }

    /// Adds to a request the held positions and the backlogs to leave out, and any gaps to read again.
    pub fn complete(
        &self,
        request: &mut ScanRequest,
        schedule: &Schedule,
        refill: Option<&Refill>,
    ) {
        match self {
            Self::Cursor(_) => {
                request.held = schedule.held_after(request.after);
                request.skipped = schedule.skipped(refill, WORTH_SKIPPING);
            }
            Self::Gaps(gaps) => {
                request.held = schedule.held_after(0);
                request.skipped = schedule.skipped(refill, 0);
                gaps.complete(request);
            }
        }
    }

    /// Whether the positions in a scan mean what they meant in the previous scan.
    pub fn agrees_with(&self, seen: &ScanSummary) -> bool {
        match self {
            Self::Cursor(cursor) => cursor.agrees_with(seen),
            Self::Gaps(gaps) => gaps.agrees_with(seen),
        }
    }

    /// Moves past a finished scan. Returns false if the scan may have missed an earlier event.
    pub fn advance(&mut self, seen: &ScanSummary, schedule: &Schedule) -> bool {
        match self {
            Self::Cursor(cursor) => cursor.advance(seen),
            Self::Gaps(gaps) => gaps.advance(seen, schedule.has_backlog()),
        }
    }

    /// Makes the next scan include `position`. A scan that is under way must be thrown away.
    pub fn rewind(&mut self, position: i64) {
        match self {
            Self::Cursor(cursor) => cursor.rewind(position),
            Self::Gaps(gaps) => gaps.rewind(position),
        }
    }

    /// Forgets which positions have been read, and which writers were open.
    pub fn reset(&mut self) {
        match self {
            Self::Cursor(cursor) => *cursor = Cursor::default(),
            Self::Gaps(gaps) => gaps.rewind(1),
        }
    }
}
