//! What the `_blocking` calls take, and how they run this crate's operations without a runtime.

use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll, Waker};

use super::Driver;
use super::adapter::Adapter;
use super::error::DatabaseError;
use super::executor::{Changed, Done, Executor, Rows, ViaExecutor};
use crate::dialect::Dialect;

/// An open transaction of a blocking driver. This trait is sealed: to add a driver, implement [`Executor`]. The
/// compiler infers `Via`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a transaction of a blocking driver, so this would not commit with your change",
    label = "begin a transaction and pass `&tx`, or with Diesel the connection inside `transaction`",
    note = "sqlx uses `enqueue` and `claim`; other asynchronous drivers use `enqueue_in` and `claim_in`",
    note = "if this is a transaction, turn on outbox-runtime's feature `diesel2` or `rusqlite`"
)]
pub trait BlockingTransaction<Via>: BlockingDatabase<Via> {}

/// A connection or transaction of a blocking driver. This trait is sealed: to add a driver, implement [`Executor`]. The
/// compiler infers `Via`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a connection of a blocking driver",
    label = "pass `&mut connection` with Diesel, and `&connection` or `&tx` with rusqlite",
    note = "if this is one, turn on outbox-runtime's feature `diesel2` or `rusqlite`"
)]
pub trait BlockingDatabase<Via> {
    #[doc(hidden)]
    fn __open(self) -> Result<impl Blocking, DatabaseError>;
}

/// As [`Executor`], but it need not be `Send`, which a reference to rusqlite's connection is not.
pub trait Blocking {
    fn dialect(&self) -> Dialect;
    fn in_transaction(&self) -> bool;
    fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed;
    fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows;
    fn script(&mut self, sql: &'static str) -> Done;
}

/// Runs `work` to its end on this thread. Its futures must be `Send`, so they cannot hold the connection. Each leaves
/// its statement in a slot and yields, and this loop runs it.
pub(crate) fn run<Via, T, E: From<DatabaseError>>(
    database: impl BlockingDatabase<Via>,
    work: impl AsyncFnOnce(&mut dyn Driver) -> Result<T, E>,
) -> Result<T, E> {
    let (mut connection, exchange) = (database.__open()?, Exchange::default());
    let mut adapter = Adapter::new(Deferred {
        dialect: connection.dialect(),
        in_transaction: connection.in_transaction(),
        exchange: &exchange,
    });
    let mut working = pin!(async {
        let outcome = work(&mut adapter).await;
        let settled = adapter.settle().await;
        outcome.and_then(|value| Ok(settled.map(|()| value)?))
    });
    loop {
        if let Poll::Ready(outcome) = working.as_mut().poll(&mut idle()) {
            return outcome;
        }
        match exchange.request.take().ok_or_else(would_wait)? {
            Request::Execute(sql, values) => exchange.changed.put(connection.execute(sql, &values)),
            Request::Query(sql, values) => exchange.rows.put(connection.query(sql, &values)),
            Request::Script(sql) => exchange.done.put(connection.script(sql)),
        }
    }
}

#[derive(Default)]
struct Exchange {
    request: Slot<Request>,
    changed: Slot<Changed>,
    rows: Slot<Rows>,
    done: Slot<Done>,
}

enum Request {
    Execute(&'static str, Vec<String>),
    Query(&'static str, Vec<String>),
    Script(&'static str),
}

struct Slot<T>(Mutex<Option<T>>);

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<T> Slot<T> {
    fn put(&self, value: T) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
    }

    fn take(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

struct Deferred<'a> {
    dialect: Dialect,
    in_transaction: bool,
    exchange: &'a Exchange,
}

impl Deferred<'_> {
    async fn ask<T>(&self, request: Request, reply: &Slot<T>) -> T {
        self.exchange.request.put(request);
        std::future::poll_fn(|_| reply.take().map_or(Poll::Pending, Poll::Ready)).await
    }
}

impl Executor for Deferred<'_> {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    async fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed {
        let request = Request::Execute(sql, parameters.to_vec());
        self.ask(request, &self.exchange.changed).await
    }

    async fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows {
        let request = Request::Query(sql, parameters.to_vec());
        self.ask(request, &self.exchange.rows).await
    }

    async fn script(&mut self, sql: &'static str) -> Done {
        self.ask(Request::Script(sql), &self.exchange.done).await
    }
}

#[diagnostic::do_not_recommend]
impl<E: Executor> BlockingTransaction<ViaExecutor> for E {}

#[diagnostic::do_not_recommend]
impl<E: Executor> BlockingDatabase<ViaExecutor> for E {
    fn __open(self) -> Result<impl Blocking, DatabaseError> {
        Ok(Immediate(self))
    }
}

/// An executor whose futures are ready at once.
struct Immediate<E>(E);

impl<E: Executor> Blocking for Immediate<E> {
    fn dialect(&self) -> Dialect {
        self.0.dialect()
    }

    fn in_transaction(&self) -> bool {
        self.0.in_transaction()
    }

    fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed {
        now(self.0.execute(sql, parameters))
    }

    fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows {
        now(self.0.query(sql, parameters))
    }

    fn script(&mut self, sql: &'static str) -> Done {
        now(self.0.script(sql))
    }
}

fn now<T>(future: impl Future<Output = Result<T, DatabaseError>>) -> Result<T, DatabaseError> {
    match pin!(future).poll(&mut idle()) {
        Poll::Ready(outcome) => outcome,
        Poll::Pending => Err(would_wait()),
    }
}

fn idle() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

fn would_wait() -> DatabaseError {
    DatabaseError::new(
        None,
        "this driver is asynchronous: roll the transaction back, and use the call that ends in `_in`",
    )
}
