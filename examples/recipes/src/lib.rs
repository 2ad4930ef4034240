//! Ways to adopt the outbox, each with its test. `consumer.py` is a consumer in another language, and
//! `examples/contracts` a shared crate of contracts.

pub mod with_axum;
