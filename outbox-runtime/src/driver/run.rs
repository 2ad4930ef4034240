//! Binds a statement to a connection's dialect, and runs it.

use super::error::DatabaseError;
use super::{Driver, Pending};
use crate::dialect::{Dialect, PerDialect};

/// A constant that `queries!` has made: the text for every dialect, or for one.
pub trait Statement: Send {
    /// Its SQL in that dialect.
    fn text(self, dialect: Dialect) -> &'static str;
}

impl Statement for &'static str {
    fn text(self, _: Dialect) -> &'static str {
        self
    }
}

impl Statement for PerDialect<&'static str> {
    fn text(self, dialect: Dialect) -> &'static str {
        self.choose(dialect)
    }
}

/// Gives the number of rows changed.
pub fn execute<'a>(
    driver: &'a mut dyn Driver,
    statement: impl Statement,
    parameters: &'a [String],
) -> Pending<'a, u64> {
    driver.execute(statement.text(driver.dialect()), parameters)
}

/// Runs a query whose rows have `N` columns.
pub fn rows<'a, const N: usize>(
    driver: &'a mut dyn Driver,
    statement: impl Statement,
    parameters: &'a [String],
) -> Pending<'a, Vec<[String; N]>> {
    let running = driver.query(statement.text(driver.dialect()), parameters);
    Box::pin(async {
        running
            .await?
            .into_iter()
            .map(|row| row.try_into().map_err(|_| unexpected_row()))
            .collect()
    })
}

pub(crate) fn unexpected_row() -> DatabaseError {
    DatabaseError::new(None, "a query gave a row of an unexpected form")
}
