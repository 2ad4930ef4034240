//! Runs your event handler: one effect for each event, in order per key.
//!
//! ```no_run
//! use outbox_consumer::{BoxError, Consumer, Handler, Received, Source};
//! # #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, outbox_runtime::OutboxEvent)]
//! # struct OrderPlacedV1 { #[outbox(key)] order_id: String }
//!
//! struct Invoicing;
//!
//! impl Handler for Invoicing {
//!     const NAME: &'static str = "invoicing";
//!     type Connection = sqlx::PgConnection;
//!     type Event = OrderPlacedV1;
//!
//!     async fn handle(&self, db: &mut sqlx::PgConnection, received: Received<OrderPlacedV1>) -> Result<(), BoxError> {
//!         sqlx::query("INSERT INTO invoices VALUES ($1)").bind(received.event.order_id).execute(db).await?;
//!         Ok(())
//!     }
//! }
//!
//! # async fn example(pool: sqlx::PgPool, shutdown: impl Future<Output = ()>) -> Result<(), outbox_consumer::Error> {
//! Consumer::new(pool, Source::parse("nats://localhost")?, Invoicing).run_until(shutdown).await
//! # }
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlx09-postgres`, `sqlx09-sqlite` | databases; both are on by default |
//! | `sqlx09-mysql` | MySQL and MariaDB |
//! | `kafka`, `rabbitmq`, `nats` | each [`Source`] |
//! | `opentelemetry` | the event's trace as the parent of the handler's span |

// Without every broker, some of what they share has no user.
#![cfg_attr(
    not(all(feature = "kafka", feature = "nats", feature = "rabbitmq")),
    allow(dead_code, unreachable_code, unused_mut, unused_variables)
)]

mod consumer;
mod database;
mod digest;
mod error;
mod handler;
mod handling;
mod message;
mod meter;
mod monitor;
mod running;
mod settings;
mod source;
pub mod testing;
mod webhook;

pub use consumer::Consumer;
pub use error::Error;
pub use handler::{BoxError, Handler, Permanent};
pub use handling::outcome::Outcome;
pub use monitor::{Monitor, Stats};
#[doc(inline)]
pub use outbox_runtime::__private::Pool;
pub use outbox_runtime::{Envelope, Received};
pub use source::Source;
