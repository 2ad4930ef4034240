//! Where events go.

#[cfg(any(feature = "sns", feature = "sqs"))]
mod aws;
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
mod router;
mod routes;
mod stdout;
mod transport;

pub use destination::Destination;
pub(crate) use outbox_broker::sink::Verdict;
pub use outbox_broker::sink::{Failure, Sink};
pub(crate) use router::{Router, Tally};
pub use routes::Routes;
