//! The rows in `outbox_inbox_parked`.

use async_trait::async_trait;
use outbox_runtime::EventId;

use super::MySql;
use crate::database::parked::{Parked, ParkedEvent, ParkedSql};
use crate::database::statement::{Session, array, sql};
use crate::error::Error;

#[async_trait]
impl Parked for MySql<'_> {
    fn parked_sql(&self) -> ParkedSql {
        ParkedSql {
            park: sql!("park"),
            first_of: sql!("first_of"),
            start: sql!("start"),
            cancel: sql!("cancel"),
            update: sql!("update"),
            survey: sql!("survey"),
            due_keys: sql!("due_keys"),
        }
    }

    /// Well below `max_allowed_packet`, which is 16 MiB or more by default.
    fn most_bytes_at_once(&self) -> usize {
        1 << 20
    }

    async fn is_free(&mut self, first: &ParkedEvent) -> Result<bool, Error> {
        let [id, attempts, crashes, ..] = first.start_parameters(String::new());
        self.0
            .has_rows(sql!("lock_first"), [id, attempts, crashes])
            .await
    }

    async fn start(&mut self, first: &ParkedEvent, ids: &[EventId]) -> Result<bool, Error> {
        let (consumer, start) = (self.0.consumer, self.parked_sql().start);
        let [.., ids, head_start] = first.start_parameters(array(ids));
        let mut tx = self
            .0
            .driver
            .begin(sql!("begin_plain"))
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
