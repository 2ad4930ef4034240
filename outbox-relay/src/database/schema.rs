//! The tables themselves.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use outbox_runtime::__private::spell_beside;
use outbox_runtime::{Dialect, Migration};

use super::record::Record;
use crate::error::Error;

#[async_trait]
pub(crate) trait Schema {
    fn dialect(&self) -> Dialect;

    /// Gives the additive migrations that it has left for the owner.
    async fn migrate(&self) -> Result<Vec<Migration>, Error>;

    /// The highest version in `outbox_migrations`, or 0 without that table. It also learns the outbox's name.
    async fn version(&self) -> Result<u32, Error>;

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

/// Whether the outbox has its other name, as a row with the version 0 in `outbox_migrations` says.
#[derive(Default)]
pub(super) struct TableName(AtomicBool);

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
    /// The row has the highest version, which it gives, and whether there is the version 0.
    pub fn learn(&self, row: &Record) -> Result<u32, Error> {
        self.0.store(row.flag(1), Ordering::Relaxed);
        row.parse(0)
    }

    pub fn spell<'a>(&self, script: &'a str) -> Cow<'a, str> {
        if self.0.load(Ordering::Relaxed) {
            spell_beside(script).into()
        } else {
            script.into()
        }
    }
}
