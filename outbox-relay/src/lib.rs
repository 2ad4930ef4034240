//! Delivers a transactional outbox: at least once, and in commit order per key.
//!
//! Run a [`Relay`] inside your application, or as `outbox relay`. Any number may share one database.
//!
//! ```no_run
//! use outbox_relay::{Destination, Outbox, Relay};
//!
//! # async fn example(shutdown: impl Future<Output = ()>) -> Result<(), outbox_relay::Error> {
//! let outbox = Outbox::connect("postgres://relay@localhost/shop").await?;
//! Relay::new(outbox, Destination::parse("nats://localhost")?).run_until(shutdown).await
//! # }
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlx09-postgres`, `sqlx09-sqlite` | the databases; both are on by default |
//! | `kafka`, `rabbitmq`, `nats`, `http` | each [`Destination`] |
//! | `cdc` | [`Mode::Cdc`] |

// Without every feature, some of what the databases and the brokers share has no user.
#![cfg_attr(
    not(all(feature = "cdc", feature = "http", feature = "kafka", feature = "nats", feature = "rabbitmq")),
    allow(dead_code, unused_imports, unused_mut, unused_variables)
)]

mod cdc;
mod cursor;
mod database;
mod dead;
mod engine;
mod error;
mod lease;
mod message;
mod meter;
mod monitor;
mod pace;
mod queue;
mod reader;
mod records;
mod relay;
mod replay;
mod schedule;
mod sink;
mod slot;
mod status;
mod upkeep;
mod verify;

pub use database::Outbox;
pub use dead::{DeadEvent, Selection};
pub use error::Error;
pub use message::Message;
pub use monitor::{Monitor, Stats};
pub use relay::{Mode, OnRejection, Relay};
pub use replay::Replay;
pub use sink::{Destination, Failure, Sink};
pub use slot::Slot;
pub use status::{LiveRelay, PendingEvent, PendingType, ProjectionLag, Status};
pub use verify::{StoredVersion, Unreadable};

/// Gives rustls a provider for this process, unless the application has chosen one.
fn install_tls_provider() {
    #[cfg(any(feature = "http", feature = "nats", feature = "rabbitmq"))]
    #[allow(deprecated, reason = "the alternative adds a large C library")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
