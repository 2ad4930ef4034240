//! The derive and the runtime together, on every database.

// Events that are local to a function get an export that only `cargo outbox` would run.
#![allow(unnameable_test_items)]

mod databases;
mod decode;
mod derive;
mod downcast;
mod ended;
mod enqueue;
mod envelope;
mod errors;
mod events;
mod headers;
mod inbox;
mod key_locks;
mod migrations;
mod mysql;
mod ordering;
mod postgres;
mod row;
mod scheduled;
mod sets;
