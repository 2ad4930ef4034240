//! The tables themselves.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use outbox_runtime::__private::{MOVABLE, respell, spell_beside};
use outbox_runtime::{Dialect, Migration};

use crate::error::Error;
use crate::record::Record;

#[async_trait]
pub(crate) trait Schema {
    fn dialect(&self) -> Dialect;

    /// Gives the additive migrations that it has left for the owner.
    async fn migrate(&self) -> Result<Vec<Migration>, Error>;

    /// The highest version in `outbox_migrations`, or 0 without that table. It also learns the outbox's name.
    async fn version(&self) -> Result<u32, Error>;

    /// Fails if a setting of the server would make a relay lose or invent events.
    async fn check_settings(&self) -> Result<(), Error> {
        Ok(())
    }

    /// The statements that grant what a relay lacks.
    async fn missing_grants(&self) -> Result<Vec<String>, Error>;

    /// The outbox's schema, if it is not the first on the search path.
    async fn later_schema(&self) -> Result<Option<String>, Error>;
}

/// Of a table that an additive migration brings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Presence {
    Missing,
    Unreadable,
    Readable,
}

/// Which tables have their other name.
#[derive(Default)]
pub(super) struct TableName {
    outbox: AtomicBool,
    events: AtomicBool,
}

impl Presence {
    /// A row says whether this role may read it.
    pub(super) fn read(rows: &[Record]) -> Self {
        match rows.first() {
            None => Self::Missing,
            Some(row) if row.flag(0) => Self::Readable,
            Some(_) => Self::Unreadable,
        }
    }
}

impl TableName {
    /// The row has the highest version, which it gives, whether there is the version 0, and whether the event store's
    /// table has its other name.
    pub fn learn(&self, row: &Record) -> Result<u32, Error> {
        self.outbox.store(row.flag(1), Ordering::Relaxed);
        self.events.store(row.flag(2), Ordering::Relaxed);
        row.parse(0)
    }

    pub fn spell<'a>(&self, script: &'a str) -> Cow<'a, str> {
        let mut script = Cow::from(script);
        if self.outbox.load(Ordering::Relaxed) {
            script = spell_beside(&script).into();
        }
        if self.events.load(Ordering::Relaxed) {
            script = respell(&script, MOVABLE[0]).into();
        }
        script
    }
}
