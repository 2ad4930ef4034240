//! The destinations that have an event which another has rejected.

use async_trait::async_trait;
use outbox_runtime::EventId;

use super::script::{Job, Runner, fill, list, quoted};
use crate::database::sql;
use crate::error::Error;
use crate::record::Record;

pub(crate) struct Confirmation {
    pub seq: i64,
    pub id: EventId,
    /// A digest of the destination's address.
    pub destination: String,
    /// For people.
    pub name: String,
}

#[async_trait]
pub(crate) trait Confirmed {
    async fn store_confirmations(&self, confirmations: &[Confirmation]) -> Result<(), Error>;

    /// Those of the events that are no longer parked. It deletes those of the events that are gone.
    async fn confirmations_of_retried(&self) -> Result<Vec<Confirmation>, Error>;

    async fn confirmations_of(&self, ids: &[EventId]) -> Result<Vec<Confirmation>, Error>;
}

#[async_trait]
impl<D: Runner> Confirmed for D {
    async fn store_confirmations(&self, confirmations: &[Confirmation]) -> Result<(), Error> {
        for some in confirmations.chunks(1000) {
            let row = |one: &Confirmation| {
                format!(
                    "({}, '{}', {}, {})",
                    one.seq,
                    one.id,
                    D::text(&one.destination),
                    D::text(&one.name)
                )
            };
            self.run(
                Job::Write,
                &fill!(
                    D::sql(sql::STORE_CONFIRMATIONS),
                    rows = list(some.iter().map(row))
                ),
            )
            .await?;
        }
        Ok(())
    }

    async fn confirmations_of_retried(&self) -> Result<Vec<Confirmation>, Error> {
        self.all(Job::Bulk, D::sql(sql::CONFIRMATIONS_OF_RETRIED), read)
            .await
    }

    async fn confirmations_of(&self, ids: &[EventId]) -> Result<Vec<Confirmation>, Error> {
        self.all(
            Job::Survey,
            &fill!(D::sql(sql::CONFIRMATIONS_OF), ids = quoted(ids)),
            read,
        )
        .await
    }
}

fn read(row: &Record) -> Result<Confirmation, Error> {
    Ok(Confirmation {
        seq: row.parse(0)?,
        id: row.parse(1)?,
        destination: row.parse(2)?,
        name: row.parse(3)?,
    })
}
