//! Versioned event contracts and a transactional outbox.
//!
//! Derive [`OutboxEvent`] on a struct, [`enqueue`](OutboxEvent::enqueue) it in the transaction that
//! makes it true, and [`decode`](Decode::decode) any stored version as the newest.
//!
//! ```
//! use outbox_runtime::{Decode, OutboxEvent};
//! # use schemars::JsonSchema;
//! # use serde::{Deserialize, Serialize};
//!
//! #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
//! #[outbox(aggregate = "order")]
//! struct OrderPlacedV1 { #[outbox(key)] order_id: u32, dollars: u32 }
//!
//! #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
//! #[outbox(upcast_from = OrderPlacedV1)]
//! struct OrderPlacedV2 { #[outbox(key)] order_id: u32, cents: u64 }
//!
//! impl From<OrderPlacedV1> for OrderPlacedV2 {
//!     fn from(old: OrderPlacedV1) -> Self {
//!         Self { order_id: old.order_id, cents: u64::from(old.dollars) * 100 }
//!     }
//! }
//!
//! let event = OrderPlacedV2::decode("OrderPlaced", 1, br#"{"order_id":7,"dollars":3}"#)?;
//! assert_eq!(event.cents, 300);
//! # Ok::<(), outbox_runtime::DecodeError>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlx09-postgres`, `sqlx09-sqlite`, `sqlx09-mysql` | sqlx 0.9, for [`enqueue`](OutboxEvent::enqueue) |
//! | `sqlx08-postgres`, `sqlx08-sqlite`, `sqlx08-mysql` | sqlx 0.8, likewise |
//! | `tokio-postgres07`, `sea-orm1`, `sea-orm2`, `diesel-async` | that driver, for [`enqueue_in`](OutboxEvent::enqueue_in) |
//! | `diesel2`, `rusqlite` | that driver, for [`enqueue_blocking`](OutboxEvent::enqueue_blocking) |
//! | `opentelemetry` | the current span's trace context in each event's headers |
//!
//! All are off by default, so a crate of shared contracts builds no driver. For any other, implement [`Executor`].

// The macros name this crate by its path from outside.
extern crate self as outbox_runtime;

mod backoff;
mod beside;
#[doc(hidden)]
mod codec;
mod contract;
mod database;
#[cfg(feature = "__export")]
#[doc(hidden)]
mod declare;
mod decode;
mod decode_error;
mod dialect;
mod downcast;
mod driver;
mod enqueue;
mod enqueue_error;
mod envelope;
#[cfg(feature = "__export")]
#[doc(hidden)]
mod export;
mod finite;
mod headers;
mod id;
mod inbox;
mod instance;
mod key;
mod member;
mod migrate;
mod migration;
mod personal;
#[doc(hidden)]
mod probe;
mod projection;
mod row;
mod schedule;
pub mod testing;
mod time;
mod trace;
mod transaction;
mod upcast;
mod writing;

pub use beside::use_table_beside;
pub use contract::{EventSet, Events, OutboxEvent, Writable};
pub use decode::Decode;
pub use decode_error::{DecodeError, DecodeErrorKind};
pub use dialect::Dialect;
pub use driver::asynchronous::{AsyncDatabase, AsyncTransaction};
pub use driver::blocking::{BlockingDatabase, BlockingTransaction};
pub use driver::error::DatabaseError;
pub use driver::executor::Executor;
pub use driver::{Connection, Database, OwnedTransaction, Transaction};
pub use enqueue::{enqueue_all, enqueue_all_blocking, enqueue_all_in, enqueue_all_on};
pub use enqueue_error::EnqueueError;
pub use envelope::{Envelope, EnvelopeError, OwnedEnvelope, Received};
pub use headers::{Headers, Scoped};
pub use id::EventId;
pub use inbox::{Inbox, InboxError};
pub use key::PartitionKey;
pub use migrate::{MigrateError, migrate, migrate_blocking, migrate_in};
pub use migration::Migration;
pub use outbox_derive::{EventSet, OutboxEvent};
pub use personal::Personal;
pub use row::{DEFAULT_PAYLOAD_LIMIT, Row, set_payload_limit};
pub use schedule::{cancel, cancel_blocking, cancel_in, cancel_on};

/// For generated code and this project's other crates. Nothing here is stable.
#[doc(hidden)]
pub mod __private {
    pub use outbox_derive::queries;
    pub use schemars::{Schema, generate::SchemaSettings};
    pub use serde_json::Result as JsonResult;

    pub use crate::backoff::Backoff;
    pub use crate::beside::{BESIDE, MOVABLE, respell, spell_beside};
    pub use crate::codec::{Deserializes, HasSchema, NoFields, Serializes};
    pub use crate::contract::checked_row;
    pub use crate::database::inbox_sql;
    pub use crate::database::sqlite::migrations::UTF_16;
    #[cfg(feature = "__export")]
    pub use crate::declare::list_members;
    pub use crate::decode::unknown_type;
    pub use crate::dialect::PerDialect;
    pub use crate::downcast::{DowncastTo, Form, older_forms};
    pub use crate::driver::error::ErrorCode;
    pub use crate::driver::pool::{Open, Pool, Pooled, error_code};
    pub use crate::driver::run::{Statement, execute, rows};
    #[cfg(any(
        feature = "sqlx09-mysql",
        feature = "sqlx09-postgres",
        feature = "sqlx09-sqlite"
    ))]
    pub use crate::driver::sqlx09::wrap;
    pub use crate::driver::{BoxFuture, Driver, Pending};
    pub use crate::envelope::{HEADER_NAMES, is_credential};
    #[cfg(feature = "__export")]
    pub use crate::export::{Facts, serve};
    pub use crate::headers::{MAX_HEADERS_BYTES, header_fault};
    pub use crate::inbox::LOST_TRANSACTION;
    pub use crate::instance::Instance;
    pub use crate::key::key_hash;
    pub use crate::member::{Member, same};
    pub use crate::migrate::{
        RequireError, installation, names_query, require_migration, upgrade, upgrade_executor,
    };
    pub use crate::migration::{BASE_VERSION, REQUIRED_VERSION};
    pub use crate::personal::{Cipher, Opened, Owner, ReadWatch, with_cipher};
    pub use crate::probe::Wire;
    pub use crate::projection::{NOT_SET_UP, ProjectionStatus};
    pub use crate::row::EVENT_COLUMNS;
    pub use crate::time::{format_time, parse_time};
    pub use crate::trace::ParentTrace;
    pub use crate::transaction::require_transaction;
    pub use crate::upcast::{UpcastFrom, upcast};

    pub mod set {
        pub use crate::member::{
            Variants, count, follows, holds, join, newest_variant, repeats, span,
        };
    }

    pub mod probe {
        pub use crate::key::partition_key;
        pub use crate::probe::*;
    }
}

#[doc(hidden)]
#[cfg(not(feature = "__export"))]
#[macro_export]
macro_rules! __export {
    ($($ignored:tt)*) => {};
}

#[doc(hidden)]
#[cfg(not(feature = "__export"))]
#[macro_export]
macro_rules! __declare {
    ($($ignored:tt)*) => {};
}
