//! The streams in `outbox_events`, read a bounded page at a time.

use async_trait::async_trait;

use super::Postgres;
use crate::database::events::{Events, Statements, append_parameters};
use crate::database::statement::{parse, rows, sql, statements};
use crate::error::Error;
use crate::recorded::Stream;

#[async_trait]
impl Events for Postgres<'_> {
    fn statements(&self) -> &'static Statements {
        statements!(stream_version, stream_page, log_page, payloads, find_ids)
    }

    async fn append(
        &mut self,
        stream: Stream<'_>,
        expected: u64,
        rows: Vec<[String; 8]>,
    ) -> Result<bool, Error> {
        let mut parameters = append_parameters(stream, expected);
        if let [[id, _aggregate, _key, rest @ ..]] = rows.as_slice() {
            parameters.extend([id].into_iter().chain(rest).cloned());
            return Ok(self.0.execute(sql!(append_one), &parameters).await? > 0);
        }
        parameters.push(serde_json::Value::from_iter(rows).to_string());
        Ok(!self
            .0
            .query(sql!(append_many), &parameters)
            .await?
            .is_empty())
    }

    async fn head(&mut self) -> Result<u64, Error> {
        /// As both statements have it.
        const BATCH: u64 = 5000;
        let mut has_assigned_all = false;
        loop {
            let [last, without_position] = rows(self.0, sql!(head), &[])
                .await?
                .pop()
                .ok_or(Error::Damaged)?;
            if has_assigned_all || without_position == "0" {
                return parse(&last);
            }
            self.0.script(sql!(assign_positions)).await?;
            has_assigned_all = parse::<u64>(&without_position)? < BATCH;
        }
    }
}
