//! Where events go.

mod batch;
mod custom;
mod destination;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
mod stdout;
mod transport;

pub use destination::Destination;
pub(crate) use outbox_broker::sink::Verdict;
pub use outbox_broker::sink::{Failure, Sink};
