//! `cargo outbox`, run on temporary Cargo projects.

mod advice;
mod baseline;
mod behaviour;
mod bump;
mod conflicts;
mod consumers;
mod defaults;
mod diff;
mod discovery;
mod downcasts;
mod edits;
mod export;
mod lifecycle;
mod moves;
mod oracle;
mod plain;
mod producers;
mod project;
mod random_edits;
mod review;
mod rolling;
mod samples;
mod unseen;
mod waivers;
mod workspace;
