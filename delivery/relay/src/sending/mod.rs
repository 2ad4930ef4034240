//! Where events go.

mod batch;
mod custom;
mod destination;
mod failure;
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

pub use custom::Sink;
pub use destination::Destination;
pub use failure::Failure;
pub(crate) use failure::Verdict;
