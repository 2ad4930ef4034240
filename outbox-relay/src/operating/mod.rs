//! The operator's commands.

mod dead;
pub(crate) mod inbox;
pub(crate) mod replay;
mod slot;
pub(crate) mod status;
pub(crate) mod verify;
