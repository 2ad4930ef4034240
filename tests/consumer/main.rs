//! The consumer without a broker, on every database. The binary's tests have the brokers.

#[path = "../contracts/databases.rs"]
#[allow(unused, reason = "the other suites share this file")]
mod databases;
mod defaults;
mod failures;
mod handlers;
mod mysql;
mod order;
mod postgres;
mod rig;
mod sink;
mod upgrade;
mod versions;
