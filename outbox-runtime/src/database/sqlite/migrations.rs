//! Installing and upgrading the tables.

use super::Sqlite;
use crate::database::migrations::{Migrations, has_rows};
use crate::database::sql;
use crate::driver::error::DatabaseError;
use crate::driver::{Driver, Pending};
use crate::migration::{Migration, migrations};

/// Why such a file is refused.
pub const UTF_16: &str = "the file's text is UTF-16, and the outbox keeps payloads as UTF-8 bytes: copy it into a UTF-8 \
                          file, as with `sqlite3 old.db .dump | sqlite3 new.db`";

impl Migrations for Sqlite {
    fn migrations(&self) -> &'static [Migration] {
        migrations!("sqlite")
    }

    fn unfit<'a>(&self, connection: &'a mut dyn Driver) -> Pending<'a, Option<&'static str>> {
        Box::pin(async {
            Ok(has_rows(connection, sql::sqlite::IS_UTF_16)
                .await?
                .then_some(UTF_16))
        })
    }

    fn is_forbidden(&self, error: &DatabaseError) -> bool {
        const READONLY: u32 = 8;
        // The low byte of an extended result code is the primary one.
        error
            .code()
            .and_then(|code| code.parse::<u32>().ok())
            .is_some_and(|code| code & 0xff == READONLY)
    }
}
