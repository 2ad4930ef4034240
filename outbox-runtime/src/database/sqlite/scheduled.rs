//! Changing `outbox_scheduled`.

use super::Sqlite;
use crate::database::scheduled::Scheduled;
use crate::database::statement::{execute, sql};
use crate::driver::{Driver, Pending};
use crate::id::EventId;

impl Scheduled for Sqlite {
    fn schedule<'a>(
        &self,
        driver: &'a mut dyn Driver,
        parameters: [String; 9],
    ) -> Pending<'a, u64> {
        execute(driver, sql!("schedule"), parameters)
    }

    fn cancel<'a>(&self, driver: &'a mut dyn Driver, id: EventId) -> Pending<'a, u64> {
        execute(driver, sql!("cancel"), [id.to_string()])
    }
}
