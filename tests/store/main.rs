//! The event store, on both databases.

#[path = "../contracts/databases.rs"]
mod databases;
mod failures;
mod fixtures;
mod kill;
mod model;
mod mysql;
mod plaintext;
mod postgres;
mod projections;
mod released_names;
mod shredding;
mod streams;
