//! The statuses of the store's projections.

use super::MySql;
use crate::database::projections::Projections;
use crate::database::statement::sql;

impl Projections for MySql {
    fn projection_statuses(&self) -> &'static str {
        sql!("projection_statuses")
    }
}
