//! From a message to its effect, or to a row in the parked table. All that decides order in the database is here.

mod batch_size;
pub(crate) mod call;
pub(crate) mod outcome;
mod receive;
mod resume;
mod transaction;
pub(crate) mod worker;
