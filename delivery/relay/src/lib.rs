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
//! | `sqlx09-mysql` | MySQL and MariaDB |
//! | `kafka`, `rabbitmq`, `nats`, `http`, `sqs`, `sns` | each [`Destination`] |
//! | `msk` | Kafka with Amazon MSK's IAM login |
//! | `cdc` | [`Mode::Cdc`] |

// Without every feature, some of what the databases and the brokers share has no user.
#![cfg_attr(
    not(all(
        feature = "cdc",
        feature = "http",
        feature = "kafka",
        feature = "nats",
        feature = "rabbitmq",
        feature = "sns",
        feature = "sqlx09-mysql",
        feature = "sqs"
    )),
    allow(dead_code, unused_imports, unused_macros, unused_mut, unused_variables)
)]

mod database;
mod error;
mod identity;
mod message;
mod operating;
mod ordering;
mod outbox;
#[cfg(feature = "sqlx09-postgres")]
mod postgres_client;
mod reading;
mod record;
mod running;
mod sending;
mod timer;
mod topics;
#[cfg(any(feature = "sqlx09-mysql", feature = "sqlx09-postgres"))]
mod verifier;

pub use database::cdc::Slot;
pub use database::dead::{DeadEvent, Selection};
#[doc(hidden)]
pub use database::find::{EventState, FoundEvent, Search};
pub use database::inbox::{ConsumerBacklog, ConsumerType, InboxContent, InboxEvent};
pub use database::scheduled::ScheduledEvents;
pub use database::status::{LiveRelay, PendingEvent, PendingType};
pub use database::topics::GrownTopic;
pub use error::Error;
#[doc(inline)]
pub use message::Message;
#[doc(hidden)]
pub use operating::adopt::Installation;
pub use operating::inbox::ConsumerInbox;
#[doc(hidden)]
pub use operating::mapping::MoveIn;
pub use operating::reconcile::Reconciled;
pub use operating::replay::Replay;
pub use operating::status::Status;
pub use operating::verify::{StoredVersion, Unreadable};
pub use outbox::Outbox;
#[doc(inline)]
pub use outbox_runtime::__private::ProjectionStatus;
pub use running::monitor::{Monitor, Stats};
pub use running::relay::Relay;
pub use running::settings::{Mode, OnRejection};
#[doc(inline)]
pub use sending::{Destination, Failure, Routes, Sink};
