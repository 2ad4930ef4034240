//! Installing and upgrading the tables.

use super::Postgres;
use crate::database::migrations::{Migrations, has_rows, read_history, run_all};
use crate::database::statement::sql;
use crate::driver::error::DatabaseError;
use crate::driver::{Pending, Scripts};
use crate::migration::{History, Migration, migrations};

impl Migrations for Postgres {
    fn migrations(&self) -> &'static [Migration] {
        migrations!("postgres")
    }

    fn names_query(&self) -> &'static str {
        sql!("names")
    }

    fn restore_statement(&self) -> &'static str {
        sql!("restore_history")
    }

    fn history<'a>(&self, connection: &'a mut dyn Scripts) -> Pending<'a, History> {
        read_history(
            connection,
            [
                sql!("names"),
                sql!("base_versions"),
                sql!("additive_versions"),
            ],
        )
    }

    fn is_owner<'a>(&self, connection: &'a mut dyn Scripts) -> Pending<'a, bool> {
        has_rows(connection, sql!("is_owner"))
    }

    fn is_forbidden(&self, error: &DatabaseError) -> bool {
        const INSUFFICIENT_PRIVILEGE: &str = "42501";
        const READ_ONLY_TRANSACTION: &str = "25006";
        matches!(
            error.code(),
            Some(INSUFFICIENT_PRIVILEGE | READ_ONLY_TRANSACTION)
        )
    }

    fn begin_statement(&self) -> &'static str {
        sql!("begin")
    }

    fn lock<'a>(&self, tx: &'a mut dyn Scripts) -> Pending<'a, ()> {
        tx.run(sql!("lock_migrations"))
    }

    fn upgrade<'a>(&self, tx: &'a mut dyn Scripts, scripts: &'a [&'static str]) -> Pending<'a, ()> {
        Box::pin(async move {
            tx.run(sql!("enter_schema")).await?;
            run_all(tx, scripts).await?;
            tx.run(sql!("leave_schema")).await
        })
    }

    /// A second outbox in the first schema would hide the one that relays read and streams are stored in. An error would
    /// stop every role that has a schema of its own before a shared outbox. So it is a warning.
    fn warn_of_later_schema<'a>(&self, connection: &'a mut dyn Scripts) -> Pending<'a, ()> {
        Box::pin(async move {
            if has_rows(connection, sql!("is_in_later_schema")).await? {
                connection.run(sql!("warn_of_later_schema")).await?;
            }
            Ok(())
        })
    }
}

/// For a connection that has no driver to end its transaction.
impl Postgres {
    pub fn commit(tx: &mut dyn Scripts) -> Pending<'_, ()> {
        tx.run(sql!("commit"))
    }

    pub fn roll_back(tx: &mut dyn Scripts) -> Pending<'_, ()> {
        tx.run(sql!("roll_back"))
    }
}
