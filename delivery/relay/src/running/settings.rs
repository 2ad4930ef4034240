//! A relay's settings, their defaults and their limits.

use std::sync::Arc;
use std::time::Duration;

use crate::error::{Error, check};
use crate::message::{Load, Naming};

/// How a relay learns of new events. Relays in different modes may run together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It queries the table.
    #[default]
    Poll,
    /// It tails PostgreSQL's WAL through a replication slot, and queries the table only to catch up. This needs the
    /// feature `cdc`. The slot ends with the relay's connection.
    Cdc,
}

/// What a key's later events do when one is rejected and parked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnRejection {
    /// They wait until it is retried or discarded, so the order is kept.
    #[default]
    HoldKey,
    /// They go on. If the parked event is retried, it arrives after them.
    Continue,
}

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub naming: Arc<Naming>,
    pub name: String,
    pub page: Load,
    pub poll_interval: Duration,
    pub lease: Duration,
    pub on_rejection: OnRejection,
    pub until_empty: bool,
    pub mode: Mode,
    pub retention: Option<Duration>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            naming: Arc::default(),
            name: format!("process {}", std::process::id()),
            page: Load {
                events: 2000,
                bytes: 4 << 20,
            },
            poll_interval: Duration::from_millis(135),
            lease: Duration::from_secs(10),
            on_rejection: OnRejection::default(),
            until_empty: false,
            mode: Mode::default(),
            retention: None,
        }
    }
}

impl Settings {
    pub fn check(&self) -> Result<(), Error> {
        crate::message::check_naming(&self.naming)?;
        let hour = Duration::from_secs(3600);
        check(
            self.retention.is_none_or(|time| time <= hour * 24 * 36_525),
            "the retention",
            "must be at most 100 years",
        )?;
        check(
            self.mode == Mode::Poll || cfg!(feature = "cdc"),
            "cdc mode",
            "needs the feature `cdc` of outbox-relay",
        )?;
        check(
            (1..=10_000).contains(&self.page.events),
            "the batch size",
            "must be from 1 to 10,000",
        )?;
        check(
            (1024..=1 << 28).contains(&self.page.bytes),
            "the batch's bytes",
            "must be from 1 KiB to 256 MiB",
        )?;
        check(
            (Duration::from_millis(1)..=hour).contains(&self.poll_interval),
            "the poll interval",
            "must be from 1 ms to 1 hour",
        )?;
        check(
            (Duration::from_secs(1)..=hour).contains(&self.lease),
            "the lease",
            "must be from 1 second to 1 hour",
        )
    }
}
