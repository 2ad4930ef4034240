//! The event store, on both databases.

#[path = "../contracts/databases.rs"]
mod databases;
mod fixtures;
mod kill;
mod model;
mod postgres;
mod projections;
mod shredding;
mod streams;
