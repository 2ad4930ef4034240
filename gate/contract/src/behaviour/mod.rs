//! `x-outbox.behaviour`: what the real code does with a fixed set of values, where the schema predicts otherwise.

pub mod dictionary;
mod record;
mod view;

pub use record::{Behaviour, Embedded, Member, Order, Outcome, Range, Record, Rest, Unit};
pub use view::View;
