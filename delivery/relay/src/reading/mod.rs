//! Fills the schedule in commit order: from scans of the table, and in CDC mode from the WAL.

mod cursor;
pub(crate) mod feed;
mod gaps;
#[cfg(feature = "cdc")]
mod pgoutput;
mod position;
pub(crate) mod reader;
pub(crate) mod scan;
pub(crate) mod slot;
#[cfg(test)]
mod tests;
#[cfg(feature = "cdc")]
pub(crate) mod wakes;
#[cfg(feature = "cdc")]
pub(crate) mod wal;
