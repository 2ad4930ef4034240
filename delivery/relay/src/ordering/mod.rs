//! Decides which events this relay may publish now. Nothing here has I/O or reads a clock.

pub(crate) mod admission;
mod lane;
pub(crate) mod lease;
pub(crate) mod schedule;
#[cfg(test)]
mod tests;
mod topic;
