//! Reading `outbox` back, for users' tests.

use super::statement::query;
use crate::database::sql;
use crate::driver::{Driver, Pending};

pub(crate) trait Enqueued {
    /// The end of the outbox, and the current transaction.
    fn watch<'a>(&self, driver: &'a mut dyn Driver) -> Pending<'a, Since> {
        query(driver, sql::WATCH, [], Since::read)
    }

    /// In the order of delivery. By default, a row does not tell which transaction wrote it.
    fn enqueued<'a>(&self, driver: &'a mut dyn Driver, since: Since) -> Pending<'a, Vec<Event>> {
        query(driver, sql::ENQUEUED, [since.seq.to_string()], Event::read)
    }
}

/// Which rows to read. The default is all.
#[derive(Clone, Debug, Default)]
pub(crate) struct Since {
    pub(super) seq: i64,
    /// Empty for any transaction.
    pub(super) transaction: String,
}

impl Since {
    pub(super) fn read(mut rows: Vec<[String; 2]>) -> Option<Self> {
        let [seq, transaction] = rows.pop()?;
        Some(Self {
            seq: seq.parse().ok()?,
            transaction,
        })
    }
}

pub(crate) struct Event {
    pub name: String,
    pub version: u32,
    pub payload: String,
}

impl Event {
    pub(super) fn read(rows: Vec<[String; 3]>) -> Option<Vec<Self>> {
        rows.into_iter()
            .map(|[name, version, payload]| {
                Some(Self {
                    name,
                    version: version.parse().ok()?,
                    payload,
                })
            })
            .collect()
    }
}
