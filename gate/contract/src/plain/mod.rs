//! Schemas without `x-outbox`, in any draft from 4 on, and whether one accepts all that another does.

mod budget;
mod bundle;
mod counterexample;
mod dialect;
mod document;
mod inclusion;
mod instance;
mod pair;
mod parts;
mod relax;
mod scalar;
mod verdict;

pub use bundle::{Bundle, Folder};
pub use counterexample::Refusal;
pub use document::declared_id;
pub use verdict::{Verdict, verdict};
