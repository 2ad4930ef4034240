//! What the relay and the consumer share: a broker's address and connection, and the message that goes through it.
//!
//! This is not a stable API: any release may change it. Use `outbox-relay` or `outbox-consumer`.

#[doc(hidden)]
pub mod address;
#[cfg(feature = "aws")]
#[doc(hidden)]
pub mod aws;
#[doc(hidden)]
pub mod error;
#[cfg(feature = "kafka")]
#[doc(hidden)]
pub mod kafka;
#[doc(hidden)]
pub mod link;
#[doc(hidden)]
pub mod message;
#[doc(hidden)]
pub mod monitor;
#[cfg(feature = "nats")]
#[doc(hidden)]
pub mod nats;
#[cfg(feature = "rabbitmq")]
#[doc(hidden)]
pub mod rabbitmq;
#[doc(hidden)]
pub mod signature;
#[doc(hidden)]
pub mod sink;
#[cfg(feature = "sqs")]
#[doc(hidden)]
pub mod sqs;
#[doc(hidden)]
pub mod tls;
#[doc(hidden)]
pub mod topic;
