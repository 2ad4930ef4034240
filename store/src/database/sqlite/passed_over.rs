//! The types of event that each projection has passed over.

use super::Sqlite;
use crate::database::passed_over::{PassedOver, Statements};
use crate::database::statement::statements;

impl PassedOver for Sqlite<'_> {
    fn statements(&self) -> &'static Statements {
        statements!(record_passed_over, passed_over, clear_passed_over)
    }
}
