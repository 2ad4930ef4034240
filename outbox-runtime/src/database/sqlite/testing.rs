//! Reading `outbox` back, for users' tests.

use super::Sqlite;
use crate::database::statement::sql;
use crate::database::testing::{Enqueued, EnqueuedSql};

impl Enqueued for Sqlite {
    fn enqueued_sql(&self) -> EnqueuedSql {
        EnqueuedSql {
            watch: sql!("watch"),
            enqueued: sql!("enqueued"),
        }
    }
}
