//! Installing and upgrading the tables.

use super::Sqlite;
use crate::database::migrations::{Migrations, has_rows, read_history};
use crate::database::statement::sql;
use crate::driver::error::DatabaseError;
use crate::driver::{Pending, Scripts};
use crate::migration::{History, Migration, migrations};

/// Why such a file is refused.
pub const UTF_16: &str = "the file's text is UTF-16, and the outbox keeps payloads as UTF-8 bytes: copy it into a UTF-8 \
                          file, as with `sqlite3 old.db .dump | sqlite3 new.db`";

impl Migrations for Sqlite {
    fn migrations(&self) -> &'static [Migration] {
        migrations!("sqlite")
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

    fn unfit<'a>(&self, connection: &'a mut dyn Scripts) -> Pending<'a, Option<&'static str>> {
        Box::pin(async {
            Ok(has_rows(connection, sql!("is_utf_16"))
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

    fn begin_statement(&self) -> &'static str {
        sql!("begin")
    }
}
