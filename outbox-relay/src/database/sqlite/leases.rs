//! The leases.

use async_trait::async_trait;
use uuid::Uuid;

use super::connection::{Sqlite, text};
use crate::database::leases::{LeaseRequest, LeaseTable, Leases};
use crate::database::script::{Job, Runner, sql};
use crate::error::Error;

#[async_trait]
impl Leases for Sqlite {
    async fn renew_lease(&self, request: &LeaseRequest) -> Result<LeaseTable, Error> {
        let renew = sql!(
            "renew_lease",
            id = request.id,
            name = text(&request.name),
            lease_ms = request.length.as_millis(),
            standby = request.is_standby,
            trouble = request
                .trouble
                .as_deref()
                .map_or_else(|| "NULL".to_owned(), text),
            wanted = request.wanted.cast_signed(),
        );
        LeaseTable::read(&self.run(Job::Write, &renew).await?)
    }

    async fn give_up_lease(&self, id: Uuid) -> Result<(), Error> {
        self.run(Job::Write, &sql!("give_up_lease", id))
            .await
            .map(drop)
    }
}
