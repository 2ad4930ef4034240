//! The claims in `outbox_inbox`.

use std::time::Duration;

use crate::driver::{Driver, Pending};
use crate::id::EventId;

pub(crate) trait Claims {
    /// Gives 1 if the claim is new, and 0 if it was there.
    fn insert_claim<'a>(
        &self,
        driver: &'a mut dyn Driver,
        consumer: &str,
        id: EventId,
    ) -> Pending<'a, u64>;

    /// The time so long ago, by the database's clock.
    fn time_ago<'a>(&self, driver: &'a mut dyn Driver, age: Duration) -> Pending<'a, Timestamp>;

    /// Deletes the oldest claims up to a time, and gives their number.
    fn delete_claims<'a>(
        &self,
        driver: &'a mut dyn Driver,
        consumer: &str,
        until: &Timestamp,
        limit: u64,
    ) -> Pending<'a, u64>;
}

/// A time as its database spells it.
pub(crate) struct Timestamp(pub(super) String);

impl Timestamp {
    pub(super) fn read(mut rows: Vec<[String; 1]>) -> Option<Self> {
        rows.pop().map(|[time]| Self(time))
    }
}

/// At most a thousand years, which every database can count back.
pub(super) fn seconds(age: Duration) -> String {
    format!("{:.3}", age.as_secs_f64().min(3e10))
}
