//! Where events come from. Each reader gives every key's events in order, from one that is not past the key's oldest
//! unacknowledged event. So two instances that read at once cost time, and never order.

mod address;
pub(crate) mod bookmarks;
pub(crate) mod intake;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
pub(crate) mod reader;
pub(crate) mod session;
#[cfg(feature = "sqs")]
mod sqs;

pub use address::Source;
