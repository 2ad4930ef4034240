//! Throw-away servers on free loopback ports, for tests and benchmarks.
//!
//! A server and its files go away when it is dropped, and also when its owner is killed.

mod postgres;
mod program;
mod server;

pub use postgres::Postgres;
pub use program::Program;
pub use server::{Server, free_port, run, wait_until};
