//! From a message to its effect, or to a row in the parked table. All that decides order in the database is here.

mod batch_size;
pub(crate) mod call;
pub(crate) mod outcome;
pub(crate) mod receive;
mod restore;
mod resume;
mod transaction;
mod types;
pub(crate) mod worker;
