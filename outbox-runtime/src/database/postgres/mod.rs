//! PostgreSQL.

mod enqueue;
mod migrations;

use super::inbox::Claims;
use super::scheduled::Scheduled;
use super::statement::query;
use super::testing::{Enqueued, Event, Since};
use crate::database::sql;
use crate::driver::{Driver, Pending};

pub(crate) struct Postgres;

impl Claims for Postgres {}
impl Scheduled for Postgres {}

impl Enqueued for Postgres {
    fn enqueued<'a>(&self, driver: &'a mut dyn Driver, since: Since) -> Pending<'a, Vec<Event>> {
        query(
            driver,
            sql::ENQUEUED,
            [since.seq.to_string(), since.transaction],
            Event::read,
        )
    }
}
