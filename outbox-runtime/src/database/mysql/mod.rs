//! MySQL and MariaDB.

mod enqueue;
mod inbox;
mod migrations;

use super::scheduled::Scheduled;
use super::testing::Enqueued;
use crate::database::sql;
use crate::driver::{Driver, Pending};

pub(crate) struct MySql;

impl Enqueued for MySql {}

impl Scheduled for MySql {
    fn schedule<'a>(
        &self,
        driver: &'a mut dyn Driver,
        parameters: [String; 9],
    ) -> Pending<'a, u64> {
        Box::pin(async move { enqueue::insert(driver, sql::mysql::SCHEDULE, &parameters).await })
    }
}
