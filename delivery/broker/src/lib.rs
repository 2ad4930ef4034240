//! Turns a broker's address into a connection, for the other outbox crates.
//!
//! This is not a stable API: any release may change it. Use `outbox-relay` or `outbox-consumer`.

#[doc(hidden)]
pub mod address;
#[doc(hidden)]
pub mod error;
#[cfg(feature = "kafka")]
#[doc(hidden)]
pub mod kafka;
#[doc(hidden)]
pub mod link;
#[cfg(feature = "nats")]
#[doc(hidden)]
pub mod nats;
#[cfg(feature = "rabbitmq")]
#[doc(hidden)]
pub mod rabbitmq;
#[doc(hidden)]
pub mod signature;
#[doc(hidden)]
pub mod tls;
#[doc(hidden)]
pub mod topic;
