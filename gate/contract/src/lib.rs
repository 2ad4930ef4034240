//! The contract files that `cargo outbox` writes: their format, the serde shapes that they describe, and the
//! comparison of those shapes. It does no I/O.
//!
//! **This is not a stable API.** It exists for `cargo-outbox` and `outbox-cli`, which depend on its exact version, and
//! any release may change any of it. The format of the files is stable.

#[doc(hidden)]
pub mod behaviour;
#[doc(hidden)]
pub mod compare;
#[doc(hidden)]
pub mod compatibility;
#[doc(hidden)]
pub mod contract;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod file;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod overlay;
#[doc(hidden)]
pub mod plain;
#[doc(hidden)]
pub mod prover;
#[doc(hidden)]
pub mod shape;
#[doc(hidden)]
pub mod standard;
#[doc(hidden)]
pub mod unstated;
