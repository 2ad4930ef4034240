//! A consumer's tasks.

pub(crate) mod deliver;
pub(crate) mod dispatch;
mod lanes;
pub(crate) mod read;
pub(crate) mod upkeep;
