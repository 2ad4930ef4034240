//! The rows in `outbox_inbox_parked`.

use async_trait::async_trait;
use outbox_runtime::EventId;

use outbox_runtime::__private::inbox_sql;

use super::MySql;
use crate::database::parked::{Parked, ParkedEvent};
use crate::database::sql;
use crate::database::statement::{Session, array};
use crate::error::Error;

#[async_trait]
impl Parked for MySql<'_> {
    /// Well below `max_allowed_packet`, which is 16 MiB or more by default.
    fn most_bytes_at_once(&self) -> usize {
        1 << 20
    }

    async fn is_free(&mut self, first: &ParkedEvent) -> Result<bool, Error> {
        let [id, attempts, crashes, ..] = first.start_parameters(String::new());
        self.0
            .has_rows(inbox_sql::mysql::LOCK_FIRST, [id, attempts, crashes])
            .await
    }

    async fn start(&mut self, first: &ParkedEvent, ids: &[EventId]) -> Result<bool, Error> {
        let (consumer, start) = (self.0.consumer, inbox_sql::START);
        let [.., ids, head_start] = first.start_parameters(array(ids));
        let mut tx = self
            .0
            .driver
            .begin(sql::mysql::BEGIN_PLAIN)
            .await
            .map_err(Error::driver)?;
        let mut inside = MySql(Session {
            driver: tx.driver(),
            consumer,
        });
        let is_free = inside.is_free(first).await?;
        if is_free {
            inside.0.execute(start, [ids, head_start]).await?;
        }
        tx.__commit().await.map_err(Error::driver)?;
        Ok(is_free)
    }
}
