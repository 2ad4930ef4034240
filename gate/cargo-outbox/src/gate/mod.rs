//! Judges new contracts against released ones.

mod adapters;
pub mod change;
mod defaults;
mod downcast;
mod facts;
mod finding;
mod hidden;
mod judge;
pub mod known_consumers;
mod lifecycle;
pub mod live;
mod own_output;
pub mod plain;
pub mod producers;
mod readers;
mod recorded;
pub mod safe;
mod shapes;
mod unwritable;
mod upcast;
mod validation;
pub mod waiver;
mod wording;
pub mod workspace;

pub use finding::{Finding, NEW_VERSION, Severity, SharedType};
pub use judge::Gate;
pub use lifecycle::aggregate_changed;
