//! Installing and upgrading the tables.

use super::MySql;
use crate::database::migrations::{Migrations, has_rows, read_history, run_all};
use crate::database::statement::sql;
use crate::driver::error::DatabaseError;
use crate::driver::{Pending, Scripts};
use crate::migration::{History, Migration, migrations};

impl Migrations for MySql {
    fn migrations(&self) -> &'static [Migration] {
        migrations!("mysql")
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

    /// There are no roles.
    fn is_owner<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, bool> {
        Box::pin(async { Ok(true) })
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

    /// Every statement can be run again, and beside itself.
    fn lock<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    fn has_outbox_table<'a>(&self, tx: &'a mut dyn Scripts) -> Pending<'a, bool> {
        // The history is made first, so a table beside it is from a migration that was cut short.
        Box::pin(async {
            Ok(has_rows(tx, sql!("has_outbox_table")).await?
                && !has_rows(tx, sql!("history_tables")).await?)
        })
    }

    fn upgrade<'a>(&self, tx: &'a mut dyn Scripts, migrations: &'a [Migration]) -> Pending<'a, ()> {
        Box::pin(run_all(tx, migrations))
    }

    /// There is no search path.
    fn warn_of_later_schema<'a>(&self, _: &'a mut dyn Scripts) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }
}
