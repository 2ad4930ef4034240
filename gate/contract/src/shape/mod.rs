//! A schema read as the serde shapes that produce it: each place holds an ordered list of alternatives.
//!
//! This is not a model of JSON Schema. Keywords that serde's types never produce are kept aside, and left to the
//! prover.

mod instance;
mod model;
mod node;
mod parse;
mod place;
mod read;
mod scalar;

pub use instance::{Site, Slot, Style};
pub use model::Model;
pub use node::{ANY, Alt, EVERY_KIND, Field, Id, Label, List, Node, Object};
pub use place::Place;
pub use scalar::{FORMATS, Floats, INTEGER_FORMATS, Integers, Keys, Text};
