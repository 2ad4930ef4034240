//! Runs a statement on the outbox that this process uses, with parameters that its future owns.

use crate::beside::spell;
use crate::driver::run::{self, Statement};
use crate::driver::{Driver, Pending};

/// Gives the number of rows changed.
pub(super) fn execute<'a>(
    driver: &'a mut dyn Driver,
    statement: impl Statement,
    parameters: impl AsRef<[String]> + Send + 'a,
) -> Pending<'a, u64> {
    let sql = spell(statement.text(driver.dialect()));
    Box::pin(async move { driver.execute(sql, parameters.as_ref()).await })
}

/// Gives what `read` makes of the rows, each of which has `N` columns.
pub(super) fn query<'a, const N: usize, T: 'a>(
    driver: &'a mut dyn Driver,
    statement: impl Statement,
    parameters: impl AsRef<[String]> + Send + 'a,
    read: fn(Vec<[String; N]>) -> Option<T>,
) -> Pending<'a, T> {
    let sql = spell(statement.text(driver.dialect()));
    Box::pin(async move {
        read(run::rows(driver, sql, parameters.as_ref()).await?).ok_or_else(run::unexpected_row)
    })
}
