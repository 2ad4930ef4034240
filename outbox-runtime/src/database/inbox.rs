//! The claims in `outbox_inbox`.

use crate::database::inbox_sql;
use crate::database::sql;
use std::time::Duration;

use super::statement::{execute, query};
use crate::driver::error::DatabaseError;
use crate::driver::{Driver, Pending};
use crate::id::EventId;

pub(crate) trait Claims {
    /// The most bytes in a consumer's name, where the database would cut a longer one.
    fn longest_name(&self) -> Option<usize> {
        None
    }

    /// Gives 1 if the claim is new, and 0 if it was there.
    fn insert_claim<'a>(
        &self,
        driver: &'a mut dyn Driver,
        consumer: &str,
        id: EventId,
    ) -> Pending<'a, u64> {
        if let Some(limit) = self.longest_name().filter(|limit| consumer.len() > *limit) {
            let error = format!("the consumer's name has more than {limit} bytes: shorten it");
            return Box::pin(async { Err(DatabaseError::new(None, error)) });
        }
        let parameters = [consumer.to_owned(), id.to_string()];
        execute(driver, inbox_sql::INSERT_CLAIM, parameters)
    }

    /// The time so long ago, by the database's clock.
    fn time_ago<'a>(&self, driver: &'a mut dyn Driver, age: Duration) -> Pending<'a, Timestamp> {
        query(driver, sql::TIME_AGO, [seconds(age)], Timestamp::read)
    }

    /// Deletes the oldest claims up to a time, and gives their number.
    fn delete_claims<'a>(
        &self,
        driver: &'a mut dyn Driver,
        consumer: &str,
        until: &Timestamp,
        limit: u64,
    ) -> Pending<'a, u64> {
        let parameters = [consumer.to_owned(), until.0.clone(), limit.to_string()];
        execute(driver, inbox_sql::DELETE_CLAIMS, parameters)
    }
}

/// A time as its database spells it.
pub(crate) struct Timestamp(pub(super) String);

impl Timestamp {
    fn read(mut rows: Vec<[String; 1]>) -> Option<Self> {
        rows.pop().map(|[time]| Self(time))
    }
}

/// At most a thousand years, which every database can count back.
fn seconds(age: Duration) -> String {
    format!("{:.3}", age.as_secs_f64().min(3e10))
}
