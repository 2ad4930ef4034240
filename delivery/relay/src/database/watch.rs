//! Asks of many idle outboxes at once whether they have work.

use std::time::Duration;

use async_trait::async_trait;

use crate::error::Error;
use crate::record::Record;

#[async_trait]
pub(crate) trait Watch {
    /// How many questions one transaction takes. It holds a few locks for each.
    fn questions_at_once(&self) -> usize {
        200
    }

    /// The statements that ask this outbox for the time until it has work.
    fn question(&self) -> String;

    /// Runs the questions of outboxes that share this one's server. `None` stands for no work in sight.
    async fn ask(&self, questions: &str) -> Result<Vec<Option<Duration>>, Error>;
}

/// Each row has a number of seconds, or null.
pub(super) fn times(rows: &[Record]) -> Result<Vec<Option<Duration>>, Error> {
    let time = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
    rows.iter()
        .map(|row| Ok(row.parse_optional(0)?.map(time)))
        .collect()
}
