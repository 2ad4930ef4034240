//! A consumer's tasks.

pub(crate) mod deliver;
pub(crate) mod dispatch;
mod lanes;
mod queue;
pub(crate) mod read;
pub(crate) mod upkeep;
