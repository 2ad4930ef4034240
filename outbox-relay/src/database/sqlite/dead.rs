//! Parked and stuck events.

use async_trait::async_trait;
use outbox_runtime::__private::EVENT_COLUMNS;
use outbox_runtime::EventId;

use super::connection::{Sqlite, text, time};
use crate::database::dead::{Dead, DeadEvent, Selection, Undelivered};
use crate::database::script::{Job, Runner, list, quoted, sql};
use crate::error::Error;

#[async_trait]
impl Dead for Sqlite {
    async fn dead(&self, selection: &Selection, limit: u32) -> Result<Vec<DeadEvent>, Error> {
        let dead = sql!(
            "dead",
            selected = selected(selection),
            limit,
            parked_at = time("p.parked_at")
        );
        self.all(Job::Survey, &dead, DeadEvent::read).await
    }

    async fn count_dead(&self, selection: &Selection) -> Result<u64, Error> {
        self.one(
            Job::Survey,
            &sql!("count_dead", selected = selected(selection)),
        )
        .await?
        .parse(0)
    }

    async fn dead_ids(&self, selection: &Selection) -> Result<Vec<EventId>, Error> {
        self.all(
            Job::Survey,
            &sql!("dead_ids", selected = selected(selection)),
            |row| row.parse(0),
        )
        .await
    }

    async fn dead_payload(&self, id: EventId) -> Result<Option<String>, Error> {
        let payload = sql!(
            "dead_payload",
            selected = selected(&Selection::Ids(vec![id]))
        );
        self.run(Job::Survey, &payload)
            .await?
            .first()
            .map(|row| row.parse(0))
            .transpose()
    }

    async fn retry(&self, selection: &Selection) -> Result<u64, Error> {
        let retry = sql!("retry", selected = selected(selection));
        self.one(Job::Bulk, &[&retry, sql!("release")].concat())
            .await?
            .parse(0)
    }

    async fn undelivered(&self, ids: &[EventId]) -> Result<Vec<Undelivered>, Error> {
        self.all(
            Job::Survey,
            &sql!("undelivered", ids = quoted(ids)),
            Undelivered::read,
        )
        .await
    }

    async fn discard(&self, events: Option<&[Undelivered]>, reason: &str) -> Result<u64, Error> {
        let selected = match events {
            // No event has 0, and a list must not be empty.
            Some(events) => sql!(
                "is_among",
                seqs = list(events.iter().map(|event| event.seq).chain([0])),
                ids = quoted(events.iter().map(|event| event.id)),
            ),
            None => sql!("is_parked").to_owned(),
        };
        let discard = sql!("discard", selected, reason = text(reason), EVENT_COLUMNS);
        self.one(Job::Bulk, &[&discard, sql!("release")].concat())
            .await?
            .parse(0)
    }
}

/// A condition on `outbox_parked`.
fn selected(selection: &Selection) -> String {
    match selection {
        Selection::All => sql!("is_dead").to_owned(),
        Selection::Ids(ids) => sql!("is_dead_with_id", ids = quoted(ids)),
    }
}
