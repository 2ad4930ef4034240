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

#![allow(clippy::needless_pass_by_value, reason = "a key may be given as a value or as a reference")]

mod aggregate;
mod append;
mod error;
mod keys;
mod load;
mod pool;
mod projection;
mod snapshot;
mod store;
mod stored;
pub mod testing;

pub use aggregate::Aggregate;
pub use append::{Appended, ExecuteError};
pub use error::{BoxError, Error};
pub use keys::{DatabaseKeys, Key, KeyStore};
pub use load::{AsOf, Loaded};
pub use pool::Pool;
pub use projection::{Projection, ProjectionStatus, Projector, Shredded};
pub use snapshot::Snapshots;
pub use store::Store;
pub use stored::Recorded;

type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;
