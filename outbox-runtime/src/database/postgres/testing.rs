//! Reading `outbox` back, for users' tests.

use super::Postgres;
use crate::database::statement::{query, sql};
use crate::database::testing::{Enqueued, EnqueuedSql, Event, Since};
use crate::driver::{Driver, Pending};

impl Enqueued for Postgres {
    fn enqueued_sql(&self) -> EnqueuedSql {
        EnqueuedSql {
            watch: sql!("watch"),
            enqueued: sql!("enqueued"),
        }
    }

    fn enqueued<'a>(&self, driver: &'a mut dyn Driver, since: Since) -> Pending<'a, Vec<Event>> {
        let parameters = [since.seq.to_string(), since.transaction];
        query(
            driver,
            self.enqueued_sql().enqueued,
            parameters,
            Event::read,
        )
    }
}
