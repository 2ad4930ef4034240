//! The operator's commands.

pub(crate) mod adopt;
mod dead;
mod find;
pub(crate) mod inbox;
pub(crate) mod mapping;
pub(crate) mod reconcile;
pub(crate) mod replay;
mod slot;
pub(crate) mod status;
pub(crate) mod verify;
