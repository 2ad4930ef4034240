//! The rows in `outbox_inbox_parked`.

use super::Postgres;
use crate::database::parked::{Parked, ParkedSql};
use crate::database::statement::sql;

impl Parked for Postgres<'_> {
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
}
