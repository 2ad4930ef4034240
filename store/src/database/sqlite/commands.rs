//! The outcomes of commands, in `outbox_commands`.

use super::Sqlite;
use crate::database::commands::{Commands, Statements};
use crate::database::statement::statements;

impl Commands for Sqlite<'_> {
    fn statements(&self) -> &'static Statements {
        statements!(record_command, command_outcome, delete_command)
    }
}
