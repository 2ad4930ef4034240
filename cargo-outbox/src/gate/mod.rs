//! Judges new contracts against released ones.

pub mod change;
mod facts;
mod finding;
mod judge;
mod lifecycle;
pub mod live;
mod own_output;
pub mod plain;
pub mod safe;
mod shapes;
pub mod waiver;
mod wording;
pub mod workspace;

pub use finding::{Finding, Severity, SharedType};
pub use judge::Gate;
pub use lifecycle::aggregate_changed;
