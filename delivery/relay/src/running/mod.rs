//! A running relay: its settings, and the loop that joins reading, ordering and sending.

mod background;
mod checks;
mod deleter;
mod engine;
mod health;
mod meter;
pub(crate) mod monitor;
mod parker;
mod publisher;
mod queries;
mod recall;
pub(crate) mod relay;
mod resting;
mod scheduler;
pub(crate) mod settings;
mod tenants;
mod upkeep;
