//! Change data capture: events come from the WAL whenever the WAL is sure to hold every event that the scans have not
//! read.
//!
//! The table stays the source of truth, so the stream confirms each position to the server at once. The stream reports
//! a break whenever events may be missing: after a connect, a transaction larger than a batch, or a full buffer. The
//! relay then scans, as in polling mode, until streaming can resume:
//!
//! 1. After the break the stream buffers all that it receives.
//! 2. The next scan reads the last position taken, the mark. Whatever was not buffered lies at or below it.
//! 3. Once the scans have passed the mark for good, the buffer takes over, less what they have read.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::scan::Page;
use crate::message::{Load, Message};

/// What the stream has received and the relay has not taken.
#[derive(Default)]
pub(crate) struct Buffer {
    state: Mutex<Buffered>,
    trouble: Mutex<Option<String>>,
    pub changed: Notify,
}

#[derive(Default)]
struct Buffered {
    connected: bool,
    missing: Option<Missing>,
    /// A transaction has committed, or the stream has broken, since the relay last looked.
    has_news: bool,
    messages: Vec<Message>,
    load: Load,
}

/// Why the buffer lacks events.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Missing {
    /// Events were lost before the first buffered event.
    Earlier,
    /// The stream is still inside a transaction that cannot be buffered, and all later transactions wait behind that
    /// one.
    Still,
}

impl Buffer {
    pub fn is_connected(&self) -> bool {
        self.state().connected
    }

    fn state(&self) -> MutexGuard<'_, Buffered> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn trouble(&self) -> MutexGuard<'_, Option<String>> {
        self.trouble.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Empties the buffer, and records that events before the next one are missing.
    pub(super) fn interrupt(&self, connected: bool) {
        *self.state() = Buffered {
            connected,
            missing: Some(Missing::Earlier),
            has_news: true,
            ..Buffered::default()
        };
        self.changed.notify_one();
    }

    /// Keeps the relay scanning until the next [`interrupt`](Self::interrupt).
    pub(super) fn delay(&self) {
        let mut state = self.state();
        (state.missing, state.has_news) = (Some(Missing::Still), true);
        self.changed.notify_one();
    }

    /// Adds a committed transaction.
    pub(super) fn push(&self, messages: Vec<Message>, limit: Load) {
        let mut state = self.state();
        if state.load.reaches(1, limit) {
            *state = Buffered {
                connected: true,
                missing: Some(Missing::Earlier),
                ..Buffered::default()
            };
        }
        messages.iter().for_each(|message| state.load.add(message));
        state.messages.extend(messages);
        state.has_news = true;
        self.changed.notify_one();
    }
}

enum Phase {
    /// The scan under way, if any, started before the break.
    Broken,
    /// The scan under way reads the mark.
    Marking,
    CatchingUp {
        mark: i64,
    },
    /// The scans have read every position up to `floor`.
    Streaming {
        floor: i64,
    },
}

pub(crate) struct Feed {
    pub buffer: Arc<Buffer>,
    phase: Phase,
    /// Positions above the mark that the scans have read.
    scanned: HashSet<i64>,
    /// Hashes of the keys that wait behind a parked event.
    parked: HashSet<u64>,
    hasher: RandomState,
    /// The stream only wakes the scans. Set with a synchronous standby, where the WAL shows an event before the standby
    /// has it.
    pub only_wakes: bool,
}

impl Feed {
    pub fn new() -> Self {
        let (scanned, parked) = (HashSet::new(), HashSet::new());
        Self {
            buffer: Arc::default(),
            phase: Phase::Broken,
            scanned,
            parked,
            hasher: RandomState::new(),
            only_wakes: true,
        }
    }

    pub fn is_connected(&self) -> bool {
        self.buffer.is_connected()
    }

    /// Why the WAL cannot be read. Another relay holding the slot does not count as trouble.
    pub fn trouble(&self) -> Option<String> {
        self.buffer.trouble().clone()
    }

    pub fn is_streaming(&self) -> bool {
        matches!(self.phase, Phase::Streaming { .. })
    }

    /// Goes back to scanning.
    pub fn fall_back(&mut self) {
        self.phase = Phase::Broken;
        self.scanned.clear();
    }

    /// Returns the buffered events if the feed is streaming and they `fit` in memory, and whether a scan would find
    /// anything new.
    pub fn take(&mut self, fit: bool) -> (Vec<Message>, bool) {
        let buffer = Arc::clone(&self.buffer);
        let mut state = buffer.state();
        let was_streaming = self.is_streaming();
        if state.missing.is_some() || self.only_wakes {
            self.fall_back();
        }
        state.missing.take_if(|why| *why == Missing::Earlier);
        let Phase::Streaming { floor } = self.phase else {
            return (
                Vec::new(),
                std::mem::take(&mut state.has_news) || was_streaming,
            );
        };
        if !fit {
            return (Vec::new(), false);
        }
        state.load = Load::default();
        let mut messages = std::mem::take(&mut state.messages);
        messages.retain(|message| {
            message.position() > floor && !self.scanned.remove(&message.position())
        });
        let is_parked = |message: &Message| {
            self.parked
                .contains(&self.hasher.hash_one((message.aggregate(), message.key())))
        };
        if !self.parked.is_empty() && messages.iter().any(is_parked) {
            // Only a scan moves an event behind its key's parked event.
            self.fall_back();
            return (Vec::new(), true);
        }
        (messages, false)
    }

    /// Whether the scan that starts now may be the last before streaming, and must therefore also read the parked keys.
    pub fn scan_starts(&mut self) -> bool {
        let is_delayed = self.buffer.state().missing == Some(Missing::Still);
        let may_stream = self.is_connected() && !is_delayed && !self.only_wakes;
        if matches!(self.phase, Phase::Broken) && may_stream {
            self.phase = Phase::Marking;
        }
        !matches!(self.phase, Phase::Broken)
    }

    /// Records a scan that the cursor has accepted. The scans have now read every position up to `floor`.
    pub fn scanned(&mut self, page: &Page, floor: i64, limit: Load) {
        let mark = match self.phase {
            Phase::Marking => page.summary.watermark.last,
            Phase::CatchingUp { mark }
                if mark <= page.summary.watermark.last && self.scanned.len() < 4 * limit.events =>
            {
                mark
            }
            _ => return self.fall_back(),
        };
        self.scanned.extend(
            page.messages
                .iter()
                .map(Message::position)
                .filter(|position| *position > mark),
        );
        self.phase = match &page.parked_keys {
            Some(keys) if floor >= mark && page.summary.stopped_at.is_none() => {
                self.parked = keys.iter().map(|key| self.hasher.hash_one(key)).collect();
                Phase::Streaming { floor }
            }
            _ => Phase::CatchingUp { mark },
        };
    }
}
