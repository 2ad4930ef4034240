//! Ways to adopt the outbox, each with its test. `examples/contracts` is a shared crate of contracts.

pub mod with_axum;
