//! The streams in `outbox_events`, read a bounded page at a time.

use async_trait::async_trait;

use super::Sqlite;
use crate::database::events::{Events, Statements, append_parameters};
use crate::database::statement::{parse, rows, sql, statements};
use crate::error::Error;
use crate::recorded::Stream;

#[async_trait]
impl Events for Sqlite<'_> {
    fn statements(&self) -> &'static Statements {
        statements!(stream_version, stream_page, log_page, payloads, find_ids)
    }

    async fn lock_for_writing(&mut self) -> Result<(), Error> {
        Ok(self.0.script(sql!(lock_for_writing)).await?)
    }

    async fn append(
        &mut self,
        stream: Stream<'_>,
        expected: u64,
        rows: Vec<[String; 8]>,
    ) -> Result<bool, Error> {
        let mut parameters = append_parameters(stream, expected);
        parameters.push(serde_json::Value::from_iter(rows).to_string());
        Ok(self.0.execute(sql!(append), &parameters).await? > 0)
    }

    /// Rows have their positions from the start.
    async fn head(&mut self) -> Result<u64, Error> {
        let [last] = rows(self.0, sql!(head), &[])
            .await?
            .pop()
            .ok_or(Error::Damaged)?;
        parse(&last)
    }
}
