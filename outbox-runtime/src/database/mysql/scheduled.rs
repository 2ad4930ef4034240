//! Changing `outbox_scheduled`.

use super::MySql;
use crate::database::scheduled::Scheduled;
use crate::database::statement::{execute, sql};
use crate::driver::{Driver, Pending};
use crate::id::EventId;

impl Scheduled for MySql {
    fn schedule<'a>(
        &self,
        driver: &'a mut dyn Driver,
        parameters: [String; 9],
    ) -> Pending<'a, u64> {
        Box::pin(async move { super::enqueue::insert(driver, sql!("schedule"), &parameters).await })
    }

    fn cancel<'a>(&self, driver: &'a mut dyn Driver, id: EventId) -> Pending<'a, u64> {
        execute(driver, sql!("cancel"), [id.to_string()])
    }
}
