//! The claims in `outbox_inbox`.

use std::time::Duration;

use super::MySql;
use crate::database::inbox::{Claims, Timestamp, seconds};
use crate::database::statement::{execute, query, sql};
use crate::driver::{Driver, Pending};
use crate::id::EventId;

impl Claims for MySql {
    fn insert_claim<'a>(
        &self,
        driver: &'a mut dyn Driver,
        consumer: &str,
        id: EventId,
    ) -> Pending<'a, u64> {
        execute(
            driver,
            sql!("insert_claim"),
            [consumer.to_owned(), id.to_string()],
        )
    }

    fn time_ago<'a>(&self, driver: &'a mut dyn Driver, age: Duration) -> Pending<'a, Timestamp> {
        query(driver, sql!("time_ago"), [seconds(age)], Timestamp::read)
    }

    fn delete_claims<'a>(
        &self,
        driver: &'a mut dyn Driver,
        consumer: &str,
        until: &Timestamp,
        limit: u64,
    ) -> Pending<'a, u64> {
        execute(
            driver,
            sql!("delete_claims"),
            [consumer.to_owned(), until.0.clone(), limit.to_string()],
        )
    }
}
