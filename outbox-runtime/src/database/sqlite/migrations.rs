//! Installing and upgrading the tables.

use super::Sqlite;
use crate::database::migrations::{Migrations, has_rows, read_history};
use crate::database::statement::sql;
use crate::driver::error::DatabaseError;
use crate::driver::{Pending, Scripts};
use crate::migration::{History, Migration, migrations};

impl Migrations for Sqlite {
    fn migrations(&self) -> &'static [Migration] {
        migrations!("sqlite")
    }

    fn history<'a>(&self, connection: &'a mut dyn Scripts) -> Pending<'a, History> {
        read_history(
            connection,
            [
                sql!("history_tables"),
                sql!("base_versions"),
                sql!("additive_versions"),
            ],
        )
    }

    fn is_forbidden(&self, error: &DatabaseError) -> bool {
        const READONLY: u32 = 8;
        // The low byte of an extended result code is the primary one.
        error
            .code()
            .and_then(|code| code.parse::<u32>().ok())
            .is_some_and(|code| code & 0xff == READONLY)
    }

    fn begin_statement(&self) -> &'static str {
        sql!("begin")
    }

    fn has_outbox_table<'a>(&self, tx: &'a mut dyn Scripts) -> Pending<'a, bool> {
        has_rows(tx, sql!("has_outbox_table"))
    }
}
