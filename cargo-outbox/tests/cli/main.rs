//! `cargo outbox`, run on temporary Cargo projects.

mod baseline;
mod diff;
mod discovery;
mod edits;
mod lifecycle;
mod oracle;
mod plain;
mod project;
mod random_edits;
mod rolling;
mod samples;
