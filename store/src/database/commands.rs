//! The outcomes of commands, in `outbox_commands`.

use outbox_runtime::__private::{execute, rows};
use outbox_runtime::EventId;

use super::values::{parse, texts};
use super::{Database, sql};
use crate::error::Error;
use crate::recorded::Stream;

impl Database<'_> {
    /// Returns false if the stream has that command. It waits for a transaction that is recording it.
    pub async fn record_command(
        &mut self,
        stream: Stream<'_>,
        id: &str,
        version: u64,
        events: &[EventId],
    ) -> Result<bool, Error> {
        let events: serde_json::Value = events.iter().map(EventId::to_string).collect();
        let row = texts![stream.aggregate, stream.key, id, version, events];
        Ok(execute(self.0, sql::RECORD_COMMAND, &row).await? > 0)
    }

    /// The stream's version after the command, the ids of its events, and whether this transaction is known to have
    /// recorded it.
    pub async fn command_outcome(
        &mut self,
        stream: Stream<'_>,
        id: &str,
    ) -> Result<Option<(u64, Vec<EventId>, bool)>, Error> {
        let Some([version, events, is_own]) = rows(
            self.0,
            sql::COMMAND_OUTCOME,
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

    pub async fn delete_command(&mut self, stream: Stream<'_>, id: &str) -> Result<(), Error> {
        execute(
            self.0,
            sql::DELETE_COMMAND,
            &texts![stream.aggregate, stream.key, id],
        )
        .await?;
        Ok(())
    }
}
