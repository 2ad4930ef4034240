//! One file for each subcommand.

pub mod bump;
pub mod check;
pub mod diff;
pub mod export;
pub mod generate;
pub mod retire;
mod structs;
