//! Reading `outbox` back, for users' tests.

use super::MySql;
use crate::database::statement::sql;
use crate::database::testing::{Enqueued, EnqueuedSql};

impl Enqueued for MySql {
    fn enqueued_sql(&self) -> EnqueuedSql {
        EnqueuedSql {
            watch: sql!("watch"),
            enqueued: sql!("enqueued"),
        }
    }
}
