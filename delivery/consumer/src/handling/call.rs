//! Runs the application's code for one event: its decoding, its upcasts and its handler.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;

use futures_util::FutureExt;
use outbox_runtime::__private::ParentTrace;
use outbox_runtime::{Connection, DecodeError, Envelope};
use outbox_store::__Opener as Opener;
use tracing::Instrument;

use crate::handler::{BoxError, Handler};

const SEALED: &str = "the handler has asked for personal data whose key this consumer lacks: give it the producer's key \
                      store with `Consumer::with_keys`, or grant it SELECT on outbox_keys if that is in its own database";

pub(crate) enum CallError {
    Decode(DecodeError),
    Handler(BoxError),
}

/// A panic is an error like any other.
pub(crate) async fn call<H: Handler>(
    handler: &H,
    opener: &Opener,
    db: &mut H::Connection,
    event: &Envelope<'_>,
) -> Result<(), CallError> {
    let span = tracing::info_span!(
        parent: None,
        "handle",
        consumer = H::NAME,
        event.id = %event.id(),
        event.name = event.event_type(),
        event.version = event.version(),
        otel.kind = "consumer",
    );
    let mut trace = ParentTrace::new(event.header("traceparent"), event.header("tracestate"));
    trace.adopt(&span);
    let work = async {
        let opened = opener.open(db.driver(), event).await;
        let (received, watch) = opened.map_err(|error| CallError::Handler(error.into()))?;
        let handled = handler
            .handle(db, received.map_err(CallError::Decode)?)
            .await;
        if watch.has_fired() {
            return Err(CallError::Handler(SEALED.into()));
        }
        handled.map_err(CallError::Handler)
    };
    let mut work = pin!(AssertUnwindSafe(work.instrument(span)).catch_unwind());
    let finished = poll_fn(|context| trace.scope(|| work.as_mut().poll(context))).await;
    finished.unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref()
            .map(String::as_str)
            .or_else(|| panic.downcast_ref::<&str>().copied());
        Err(CallError::Handler(
            format!(
                "the handler panicked: {}",
                text.unwrap_or("it gave no text")
            )
            .into(),
        ))
    })
}
