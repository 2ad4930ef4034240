//! Helpers for your own tests of a handler. They need a database with the outbox's tables, and no broker.

use outbox_runtime::__private::Driver;
use outbox_runtime::__private::Pool;
use outbox_runtime::testing::Watch;
use outbox_runtime::{Connection, Decode, Envelope, OutboxEvent, OwnedEnvelope, Transaction};
use outbox_store::__Opener as Opener;

use crate::database::pool::PooledConnection;
use crate::handler::{BoxError, Handler};
use crate::handling::call::{CallError, call};

/// An event of any version as a broker would deliver it, for [`Consumer::deliver`](crate::Consumer::deliver). It may be
/// marked `decode_only`. It has the headers of the caller's [scope](outbox_runtime::Headers::scope).
pub fn envelope(event: &impl OutboxEvent) -> Result<OwnedEnvelope, BoxError> {
    let message =
        outbox_broker::message::Message::from(outbox_runtime::__private::checked_row(event)?);
    let headers = message
        .headers()
        .map(|(name, value)| (name, value.into_owned()));
    Ok(Envelope::from_headers(headers, message.payload())?.into_owned())
}

/// Upcasts an event of any version, runs the handler on it, and commits. It gives the events of `E` that the handler has
/// enqueued, in order.
///
/// There is no claim and no retry: the handler's own error comes back, after a rollback. To give the event headers, call
/// this inside a [scope](outbox_runtime::Headers::scope).
pub async fn handle<E: Decode, H: Handler>(
    pool: &impl Pool<Connection = H::Connection>,
    handler: &H,
    event: &impl OutboxEvent,
) -> Result<Vec<E>, BoxError> {
    let envelope = envelope(event)?;
    let mut connection = PooledConnection::acquire(pool).await?;
    let opener = Opener::of_database(connection.connection().driver()).await?;
    let mut tx = connection.begin().await?;
    let watch = Watch::start(&mut Begun(tx.connection().driver())).await?;
    let enqueued = match call(handler, &opener, tx.connection(), &envelope.as_envelope()).await {
        Ok(()) => watch
            .enqueued(tx.connection())
            .await
            .map_err(BoxError::from),
        Err(CallError::Decode(error)) => Err(error.into()),
        Err(CallError::Handler(error)) => Err(error),
    };
    if enqueued.is_ok() {
        tx.commit().await?
    } else {
        tx.rollback().await?
    }
    connection.release();
    enqueued
}

/// A connection on which a transaction is open.
struct Begun<'a>(&'a mut dyn Driver);

impl Transaction for Begun<'_> {
    fn driver(&mut self) -> &mut dyn Driver {
        self.0
    }
}
