//! Whether a statement would commit with the caller's work.

use crate::database;
use crate::driver::Driver;
use crate::driver::error::DatabaseError;

/// The source of a [`DatabaseError`] for a connection whose statements would each commit alone.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum NoTransaction {
    #[error(
        "the connection has no open transaction, so this would commit without your change: call `begin()` on it first, \
         or with Diesel do it inside `transaction`"
    )]
    NotBegun,
    #[error(
        "the server has ended the transaction, as it does after a deadlock, a full disk or DDL, so this would commit \
         without your change: roll back, and run the transaction again from its start"
    )]
    Ended,
}

/// It asks the server too, since a driver does not notice a transaction that the server has ended.
pub async fn require_transaction(driver: &mut dyn Driver) -> Result<(), DatabaseError> {
    let fault = if !driver.in_transaction() {
        NoTransaction::NotBegun
    } else if database::of(driver.dialect()).has_ended(driver).await? {
        NoTransaction::Ended
    } else {
        return Ok(());
    };
    Err(DatabaseError::new(None, fault))
}
