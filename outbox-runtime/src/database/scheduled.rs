//! Changing `outbox_scheduled`.

use super::statement::execute;
use crate::database::sql;
use crate::driver::{Driver, Pending};
use crate::id::EventId;

pub(crate) trait Scheduled {
    /// It takes a row's parameters, and then the time in RFC 3339.
    fn schedule<'a>(
        &self,
        driver: &'a mut dyn Driver,
        parameters: [String; 9],
    ) -> Pending<'a, u64> {
        execute(driver, sql::SCHEDULE, parameters)
    }

    /// Gives the number of rows deleted.
    fn cancel<'a>(&self, driver: &'a mut dyn Driver, id: EventId) -> Pending<'a, u64> {
        execute(driver, sql::CANCEL, [id.to_string()])
    }
}
