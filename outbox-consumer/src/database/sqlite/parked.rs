//! The rows in `outbox_inbox_parked`.

use async_trait::async_trait;
use outbox_runtime::__private::Member;
use outbox_runtime::EventId;

use super::Sqlite;
use crate::database::parked::{Parked, ParkedEvent, Standing, Survey, key_hashes, rows, versions};
use crate::database::statement::{array, sql};
use crate::error::Error;
use crate::message::{KeyHash, Message};

#[async_trait]
impl Parked for Sqlite<'_> {
    async fn park(&mut self, events: &[(&Message, Standing)]) -> Result<(), Error> {
        self.0.execute(sql!("park"), [rows(events)]).await.map(drop)
    }

    async fn first_of(&mut self, key: &KeyHash, limit: usize) -> Result<Vec<ParkedEvent>, Error> {
        let rows = self
            .0
            .rows(sql!("first_of"), [key.0.to_string(), limit.to_string()])
            .await?;
        rows.into_iter()
            .map(|row| ParkedEvent::read(key, row))
            .collect()
    }

    async fn start(&mut self, first: &ParkedEvent, ids: &[EventId]) -> Result<bool, Error> {
        Ok(self
            .0
            .execute(sql!("start"), first.start_parameters(array(ids)))
            .await?
            > 0)
    }

    async fn cancel(&mut self, ids: &[EventId]) -> Result<(), Error> {
        self.0.execute(sql!("cancel"), [array(ids)]).await.map(drop)
    }

    async fn update(&mut self, id: EventId, standing: &Standing) -> Result<(), Error> {
        self.0
            .execute(
                sql!("update"),
                [id.to_string(), standing.to_json().to_string()],
            )
            .await
            .map(drop)
    }

    async fn survey(&mut self) -> Result<Survey, Error> {
        Survey::read(self.0.row(sql!("survey"), []).await?)
    }

    async fn due_keys(&mut self, members: &[Member], limit: usize) -> Result<Vec<KeyHash>, Error> {
        self.0
            .column(sql!("due_keys"), [versions(members), limit.to_string()])
            .await
            .map(key_hashes)
    }
}
