//! Judges new contracts against released ones.

mod adapters;
mod finding;
mod judge;
mod lifecycle;
pub mod live;
mod own_output;
pub mod plain;
mod shapes;
pub mod unrecorded;
mod unwritable;
pub mod waiver;
mod wording;

pub use finding::{Finding, Severity};
pub use judge::Gate;
