//! Every driver behind one trait, for the conformance suite and the benchmark.

pub mod clients;
mod database;

use std::pin::Pin;

use outbox_runtime::{EventId, Inbox, OutboxEvent, Row};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use database::{Database, Kind};

pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Outcome<'a, T> = Pin<Box<dyn Future<Output = Result<T, Error>> + 'a>>;
/// Connects to a URL.
pub type Connect = for<'a> fn(&'a str) -> Outcome<'a, Box<dyn Client>>;

/// A connection or a pool of one driver.
pub trait Client {
    fn migrate(&mut self) -> Outcome<'_, ()>;
    /// Forgets every claim.
    fn prune(&mut self) -> Outcome<'_, u64>;
    /// Runs the steps in the driver's own transaction, and gives the answer to each claim. An error rolls back.
    fn transaction<'a>(&'a mut self, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>>;
}

pub enum Step<'a> {
    Enqueue(OrderPlaced),
    EnqueueRow(Row),
    EnqueueAll(Vec<Row>),
    Claim(EventId),
    Migrate,
    /// One statement, in the driver's fastest way.
    Sql(&'static str, Vec<String>),
    Savepoint(Vec<Self>, End),
    Call(&'a dyn Fn()),
}

#[derive(Clone, Copy)]
pub enum End {
    Commit,
    RollBack,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
pub struct OrderPlaced {
    #[outbox(key)]
    pub order_id: String,
    pub note: String,
}

pub fn inbox() -> Inbox {
    Inbox::new("mail")
}

/// Runs a future on this thread.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().build().unwrap().block_on(future)
}

/// Gives `$then!` each driver in [`clients`], with the names of its databases.
#[macro_export]
macro_rules! each_driver {
    ($then:ident) => {
        $then! {
            sqlx09: [postgres sqlite mariadb mysql]
            sqlx08: [postgres sqlite mariadb mysql]
            sea_orm1: [postgres sqlite mariadb mysql]
            sea_orm2: [postgres sqlite mariadb mysql]
            diesel2: [postgres sqlite mariadb mysql]
            diesel_async: [postgres sqlite mariadb mysql]
            tokio_postgres07: [postgres]
            rusqlite: [sqlite]
            own_executor: [mariadb]
        }
    };
}
