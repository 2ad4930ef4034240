//! Statements, rows and errors, for both kinds of Diesel connection.

use diesel::backend::Backend;
use diesel::deserialize::{self, FromSql, QueryableByName};
use diesel::query_builder::{AstPass, Query, QueryFragment, QueryId};
use diesel::query_dsl::RunQueryDslSupport;
use diesel::result::{Error, QueryResult};
use diesel::row::NamedRow;
use diesel::serialize::ToSql;
use diesel::sql_types::{Text, Untyped};

use crate::dialect::Dialect;
use crate::driver::error::DatabaseError;
use crate::driver::unsupported;

/// Unlike `sql_query`, it lets the connection keep the prepared statement.
pub(super) struct Statement<'a>(pub &'static str, pub &'a [String]);

impl<DB: Backend> QueryFragment<DB> for Statement<'_>
where
    str: ToSql<Text, DB>,
{
    fn walk_ast<'b>(&'b self, mut out: AstPass<'_, 'b, DB>) -> QueryResult<()> {
        let Self(sql, parameters) = self;
        out.push_sql(sql);
        // Diesel writes a placeholder for each value. The SQL has its own, so these go in a comment.
        out.push_sql("\n/* ");
        for text in *parameters {
            out.push_bind_param::<Text, _>(text.as_str())?;
        }
        out.push_sql(" */");
        Ok(())
    }
}

impl QueryId for Statement<'_> {
    type QueryId = ();
    const HAS_STATIC_QUERY_ID: bool = false;
}

impl Query for Statement<'_> {
    type SqlType = Untyped;
}

impl RunQueryDslSupport for Statement<'_> {}

/// A row of any number of text columns.
pub(super) struct Texts(pub Vec<String>);

impl<DB: Backend> QueryableByName<DB> for Texts
where
    String: FromSql<Text, DB>,
{
    fn build<'a>(row: &impl NamedRow<'a, DB>) -> deserialize::Result<Self> {
        (0..row.field_count())
            .map(|column| row.get_value::<Text, String, _>(column))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

/// By its name, since a backend's type exists only with that backend's feature.
pub(super) fn dialect<DB: Backend>() -> Result<Dialect, DatabaseError> {
    let path = std::any::type_name::<DB>();
    match path.rsplit(':').next() {
        Some("Pg") => Ok(Dialect::Postgres),
        Some("Sqlite") => Ok(Dialect::Sqlite),
        Some("Mysql" | "Mariadb") => Ok(Dialect::MySql),
        _ => Err(unsupported(path)),
    }
}

pub(super) fn wrap(error: Error) -> DatabaseError {
    let code = match &error {
        Error::DatabaseError(_, refusal) => refusal
            .sqlstate()
            .map(|state| state.to_string())
            .or_else(|| sqlite_code(refusal.message()).map(Into::into)),
        _ => None,
    };
    DatabaseError::new(code, error)
}

/// Diesel drops SQLite's result code. These are the ones that a remedy, a migration or a retry depends on.
fn sqlite_code(message: &str) -> Option<&'static str> {
    [
        ("no such table", "1"),
        ("database is locked", "5"),
        ("attempt to write a readonly database", "8"),
    ]
    .into_iter()
    .find_map(|(start, code)| message.starts_with(start).then_some(code))
}
