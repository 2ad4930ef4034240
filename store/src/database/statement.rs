//! What the databases share in running a statement.

use outbox_runtime::__private::Driver;

use crate::error::Error;

/// The file `sql/NAME.sql` beside the caller.
macro_rules! sql {
    ($file:ident) => {
        include_str!(concat!("sql/", stringify!($file), ".sql"))
    };
}
pub(super) use sql;

/// The caller's `Statements`, with each field from the file of its name.
macro_rules! statements {
    ($($file:ident),* $(,)?) => {
        &Statements { $($file: $crate::database::statement::sql!($file)),* }
    };
}
pub(super) use statements;

/// A statement's parameters, which are all text.
macro_rules! texts {
    ($($value:expr),* $(,)?) => {
        [$($value.to_string()),*]
    };
}
pub(super) use texts;

pub(crate) trait Runner: Send {
    fn driver(&mut self) -> &mut dyn Driver;
}

/// Runs a query whose rows have `N` columns.
pub(super) async fn rows<const N: usize>(
    driver: &mut dyn Driver,
    sql: &'static str,
    parameters: &[String],
) -> Result<Vec<[String; N]>, Error> {
    driver
        .query(sql, parameters)
        .await?
        .into_iter()
        .map(|row| row.try_into().map_err(|_| Error::Damaged))
        .collect()
}

pub(super) fn parse<T: std::str::FromStr>(text: &str) -> Result<T, Error> {
    text.parse().map_err(|_| Error::Damaged)
}
