//! One file for each subcommand.

pub mod check;
pub mod diff;
pub mod export;
pub mod generate;
