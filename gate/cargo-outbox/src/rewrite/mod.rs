//! Rewrites the workspace's Rust source, to add a version of an event or to retire one.

mod attributes;
pub mod bump;
mod convert;
mod earlier;
mod edits;
mod expression;
mod freeze;
mod mentions;
mod names;
pub mod retire;
mod tree;
mod types;

pub use earlier::Earlier;
pub use edits::Edits;
pub use tree::{Id, Tree};
