//! Reading `outbox` back, for users' tests.

use super::MySql;
use crate::database::statement::{query, sql};
use crate::database::testing::{Enqueued, Event, Since};
use crate::driver::{Driver, Pending};

impl Enqueued for MySql {
    fn watch<'a>(&self, driver: &'a mut dyn Driver) -> Pending<'a, Since> {
        query(driver, sql!("watch"), [], Since::read)
    }

    fn enqueued<'a>(&self, driver: &'a mut dyn Driver, since: Since) -> Pending<'a, Vec<Event>> {
        query(
            driver,
            sql!("enqueued"),
            [since.seq.to_string()],
            Event::read,
        )
    }
}
