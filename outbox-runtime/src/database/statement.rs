//! Runs a statement with parameters that its future owns.

use crate::beside::spell;
use crate::driver::error::DatabaseError;
use crate::driver::{Driver, Pending};

/// The file `sql/NAME.sql` beside the caller.
macro_rules! sql {
    ($file:literal) => {
        include_str!(concat!("sql/", $file, ".sql"))
    };
}
pub(super) use sql;

/// Gives the number of rows changed.
pub(super) fn execute<'a>(
    driver: &'a mut dyn Driver,
    sql: &'static str,
    parameters: impl AsRef<[String]> + Send + 'a,
) -> Pending<'a, u64> {
    Box::pin(async move { driver.execute(spell(sql), parameters.as_ref()).await })
}

/// Gives what `read` makes of the rows, each of which has `N` columns.
pub(super) fn query<'a, const N: usize, T: 'a>(
    driver: &'a mut dyn Driver,
    sql: &'static str,
    parameters: impl AsRef<[String]> + Send + 'a,
    read: fn(Vec<[String; N]>) -> Option<T>,
) -> Pending<'a, T> {
    Box::pin(async move {
        let rows = driver.query(spell(sql), parameters.as_ref()).await?;
        let rows: Option<_> = rows.into_iter().map(|row| row.try_into().ok()).collect();
        rows.and_then(read)
            .ok_or_else(|| DatabaseError::new(None, "a query gave a row of an unexpected form"))
    })
}
