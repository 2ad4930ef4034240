//! Judges new contracts against released ones.

mod finding;
mod judge;
mod lifecycle;
pub mod live;
mod own_output;
pub mod plain;
mod shapes;
pub mod waiver;
mod wording;
pub mod workspace;

pub use finding::{Finding, Severity};
pub use judge::Gate;
pub use lifecycle::aggregate_changed;
