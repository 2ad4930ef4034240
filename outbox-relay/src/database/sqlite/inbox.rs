//! What the consumers have stored.

use async_trait::async_trait;
use outbox_runtime::EventId;

use super::connection::{Sqlite, text};
use crate::database::dead::Selection;
use crate::database::inbox::{ConsumerBacklog, InboxContent, InboxEvent, InboxTables, Inboxes};
use crate::database::script::{Job, Runner, quoted, sql};
use crate::error::Error;

#[async_trait]
impl Inboxes for Sqlite {
    async fn inbox_tables(&self) -> Result<InboxTables, Error> {
        Ok(if self.any(Job::Read, sql!("inbox_tables")).await? {
            InboxTables::Readable
        } else {
            InboxTables::Missing
        })
    }

    async fn consumers(&self) -> Result<Vec<ConsumerBacklog>, Error> {
        self.all(Job::Survey, sql!("consumers"), ConsumerBacklog::read)
            .await
    }

    async fn has_consumer(&self, consumer: &str) -> Result<bool, Error> {
        self.any(Job::Walk, &sql!("has_consumer", consumer = text(consumer)))
            .await
    }

    async fn inbox_events(
        &self,
        consumer: &str,
        selection: &Selection,
        limit: u32,
    ) -> Result<Vec<InboxEvent>, Error> {
        let events = sql!(
            "inbox_events",
            selected = selected(consumer, selection),
            limit
        );
        self.all(Job::Survey, &events, InboxEvent::read).await
    }

    async fn inbox_ids(
        &self,
        consumer: &str,
        selection: &Selection,
    ) -> Result<Vec<EventId>, Error> {
        let ids = sql!("inbox_ids", selected = selected(consumer, selection));
        self.all(Job::Survey, &ids, |row| row.parse(0)).await
    }

    async fn inbox_content(
        &self,
        consumer: &str,
        id: EventId,
    ) -> Result<Option<InboxContent>, Error> {
        let content = sql!(
            "inbox_content",
            selected = selected(consumer, &Selection::Ids(vec![id]))
        );
        Ok(self
            .all(Job::Survey, &content, InboxContent::read)
            .await?
            .pop())
    }

    async fn inbox_retry(&self, consumer: &str, selection: &Selection) -> Result<u64, Error> {
        let retry = sql!("inbox_retry", selected = selected(consumer, selection));
        self.one(Job::Bulk, &retry).await?.parse(0)
    }

    async fn inbox_discard(
        &self,
        consumer: &str,
        selection: &Selection,
        reason: &str,
    ) -> Result<u64, Error> {
        let discard = sql!(
            "inbox_discard",
            selected = selected(consumer, selection),
            reason = text(reason)
        );
        self.one(Job::Bulk, &discard).await?.parse(0)
    }
}

/// A condition on `outbox_inbox_parked`.
fn selected(consumer: &str, selection: &Selection) -> String {
    let holds_key = sql!("holds_key", consumer = text(consumer));
    match selection {
        Selection::All => holds_key,
        Selection::Ids(ids) => sql!("holds_key_with_id", holds_key, ids = quoted(ids)),
    }
}
