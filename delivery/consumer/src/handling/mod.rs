//! Turns a message into a handler's commit, or into a row of the parked table. The database work that keeps a key's
//! events in order is all here.

mod batch_size;
pub(crate) mod call;
pub(crate) mod outcome;
pub(crate) mod receive;
mod restore;
mod resume;
mod transaction;
mod types;
pub(crate) mod worker;
