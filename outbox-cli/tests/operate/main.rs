//! The `outbox` binary, against real databases and brokers.
#![cfg(all(feature = "http", feature = "kafka", feature = "nats", feature = "rabbitmq"))]

mod brokers;
mod commands;
mod conformance;
mod kafka;
mod kill;
mod processes;
mod rig;
mod tls;
