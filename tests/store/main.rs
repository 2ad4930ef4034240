//! The event store, on both databases.

mod audit;
mod commands;
#[path = "../contracts/databases.rs"]
mod databases;
mod defaults;
mod downcast;
mod failures;
mod fixtures;
mod grants;
mod handlers;
mod kill;
mod model;
mod mysql;
mod plaintext;
mod postgres;
mod projections;
mod rebuilds;
mod shredding;
mod streams;
