//! The outcomes of commands, in `outbox_commands`.

use async_trait::async_trait;
use outbox_runtime::EventId;

use super::statement::{Runner, parse, rows, texts};
use crate::error::Error;
use crate::recorded::Stream;

#[allow(clippy::struct_field_names, reason = "each is named as its file")]
pub(crate) struct Statements {
    pub record_command: &'static str,
    pub command_outcome: &'static str,
    pub delete_command: &'static str,
}

#[async_trait]
pub(crate) trait Commands: Runner {
    fn statements(&self) -> &'static Statements;

    /// Returns false if the stream has that command. It waits for a transaction that is recording it.
    async fn record_command(
        &mut self,
        stream: Stream<'_>,
        id: &str,
        version: u64,
        events: &[EventId],
    ) -> Result<bool, Error> {
        let sql = self.statements().record_command;
        let events: serde_json::Value = events.iter().map(EventId::to_string).collect();
        let row = texts![stream.aggregate, stream.key, id, version, events];
        Ok(self.driver().execute(sql, &row).await? > 0)
    }

    /// The stream's version after the command, the ids of its events, and whether this transaction is known to have
    /// recorded it.
    async fn command_outcome(
        &mut self,
        stream: Stream<'_>,
        id: &str,
    ) -> Result<Option<(u64, Vec<EventId>, bool)>, Error> {
        let sql = self.statements().command_outcome;
        let Some([version, events, is_own]) = rows(
            self.driver(),
            sql,
            &texts![stream.aggregate, stream.key, id],
        )
        .await?
        .pop() else {
            return Ok(None);
        };
        let events: Vec<String> = serde_json::from_str(&events).map_err(|_| Error::Damaged)?;
        let events = events
            .iter()
            .map(|id| parse(id))
            .collect::<Result<_, _>>()?;
        Ok(Some((parse(&version)?, events, !is_own.is_empty())))
    }

    async fn delete_command(&mut self, stream: Stream<'_>, id: &str) -> Result<(), Error> {
        let sql = self.statements().delete_command;
        self.driver()
            .execute(sql, &texts![stream.aggregate, stream.key, id])
            .await?;
        Ok(())
    }
}
