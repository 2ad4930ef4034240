//! Event sourcing for the few aggregates whose history is an asset, on the same contracts as the outbox.
//!
//! An [`Aggregate`] is a fold over its stream's events. A [`Store`] appends to streams, loads them as they are or as
//! they were, keeps [`Projection`]s, and shreds [`Personal`](outbox_runtime::Personal) data. Its tables come from
//! [`outbox_runtime::migrate`].
//!
//! | Feature | Adds |
//! |---|---|
//! | `sqlx09-postgres` | PostgreSQL through sqlx 0.9 |
//! | `sqlx09-sqlite` | SQLite through sqlx 0.9 |

#![allow(
    clippy::needless_pass_by_value,
    reason = "a key may be given as a value or as a reference"
)]

mod aggregate;
mod command;
mod database;
mod encryption;
mod error;
mod key_store;
mod pool;
mod projection;
mod recorded;
mod snapshot;
mod store;
pub mod testing;

pub use aggregate::Aggregate;
pub use command::Command;
pub use encryption::database_keys::DatabaseKeys;
#[doc(hidden)]
pub use encryption::opener::Opener as __Opener;
pub use error::{BoxError, Error};
pub use key_store::{Key, KeyStore};
#[doc(inline)]
pub use outbox_runtime::__private::ProjectionStatus;
pub use pool::Pool;
pub use projection::{Projection, Shredded};
pub use recorded::Recorded;
pub use snapshot::Snapshots;
pub use store::Store;
pub use store::append::Appended;
pub use store::execute::ExecuteError;
pub use store::load::{AsOf, Loaded};
pub use store::projector::Projector;
