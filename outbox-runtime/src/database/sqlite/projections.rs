//! The statuses of the store's projections.

use super::Sqlite;
use crate::database::projections::Projections;
use crate::database::statement::sql;

impl Projections for Sqlite {
    fn projection_statuses(&self) -> &'static str {
        sql!("projection_statuses")
    }
}
