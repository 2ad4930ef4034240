//! Installing and upgrading the tables.

use super::Postgres;
use crate::database::migrations::{Migrations, has_rows, run_all};
use crate::database::sql;
use crate::driver::error::DatabaseError;
use crate::driver::{Driver, Pending};
use crate::migration::{Migration, migrations};

impl Migrations for Postgres {
    fn migrations(&self) -> &'static [Migration] {
        migrations!("postgres")
    }

    fn is_owner<'a>(&self, connection: &'a mut dyn Driver) -> Pending<'a, bool> {
        has_rows(connection, sql::postgres::IS_OWNER)
    }

    fn is_forbidden(&self, error: &DatabaseError) -> bool {
        const INSUFFICIENT_PRIVILEGE: &str = "42501";
        const READ_ONLY_TRANSACTION: &str = "25006";
        matches!(
            error.code(),
            Some(INSUFFICIENT_PRIVILEGE | READ_ONLY_TRANSACTION)
        )
    }

    fn lock<'a>(&self, tx: &'a mut dyn Driver) -> Pending<'a, ()> {
        tx.script(sql::postgres::LOCK_MIGRATIONS)
    }

    fn upgrade<'a>(&self, tx: &'a mut dyn Driver, scripts: &'a [&'static str]) -> Pending<'a, ()> {
        Box::pin(async move {
            tx.script(sql::postgres::ENTER_SCHEMA).await?;
            run_all(tx, scripts).await?;
            tx.script(sql::postgres::LEAVE_SCHEMA).await
        })
    }

    /// A second outbox in the first schema would hide the one that relays read and streams are stored in. An error would
    /// stop every role that has a schema of its own before a shared outbox. So it is a warning.
    fn warn_of_later_schema<'a>(&self, connection: &'a mut dyn Driver) -> Pending<'a, ()> {
        Box::pin(async move {
            if has_rows(connection, sql::postgres::IS_IN_LATER_SCHEMA).await? {
                connection
                    .script(sql::postgres::WARN_OF_LATER_SCHEMA)
                    .await?;
            }
            Ok(())
        })
    }
}
