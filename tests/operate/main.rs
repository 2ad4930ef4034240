//! The `outbox` binary, against real databases and brokers.
#![cfg(all(
    feature = "cdc",
    feature = "http",
    feature = "kafka",
    feature = "mysql",
    feature = "nats",
    feature = "rabbitmq",
    feature = "sns",
    feature = "sqs"
))]

mod aws;
mod brokers;
mod cdc;
mod commands;
mod confirms;
mod conformance;
mod connections;
mod consuming;
mod dashboard;
mod deploying;
mod destinations;
mod find;
mod inbox;
mod installing;
mod kafka;
mod kill;
mod languages;
mod manual;
mod moving_in;
mod mysql;
mod nats;
mod oauth;
mod operating;
mod partitions;
mod processes;
mod rabbitmq;
mod reconcile;
mod rig;
mod routes;
mod runs;
mod scheduled;
mod schemas;
mod signed;
mod tenants;
mod tls;
mod versions;
mod webhook;
