//! The `outbox` binary, against real databases and brokers.
#![cfg(all(
    feature = "cdc",
    feature = "http",
    feature = "kafka",
    feature = "mysql",
    feature = "nats",
    feature = "rabbitmq"
))]

mod brokers;
mod cdc;
mod commands;
mod conformance;
mod connections;
mod consuming;
mod dashboard;
mod deploying;
mod find;
mod inbox;
mod kafka;
mod kill;
mod languages;
mod manual;
mod moving_in;
mod mysql;
mod nats;
mod operating;
mod processes;
mod rabbitmq;
mod rig;
mod runs;
mod scheduled;
mod tenants;
mod tls;
mod upgrade;
mod webhook;
