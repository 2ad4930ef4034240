//! Runs the application's code for one event: its decoding, its upcasts and its handler.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;

use futures_util::FutureExt;
use outbox_runtime::__private::ParentTrace;
use outbox_runtime::{Connection, DecodeError, EnqueueError, Envelope, Headers};
use outbox_store::__Opener as Opener;
use tracing::Instrument;

use crate::handler::{BoxError, Handler, Permanent};

const MAX_CORRELATION_BYTES: usize = 1024;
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
        let received = received.map_err(CallError::Decode)?;
        let headers =
            inherited::<H>(event).map_err(|error| CallError::Handler(Permanent(error).into()))?;
        let handled = headers
            .__scope_alone(async { handler.handle(db, received).await })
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

/// The headers of the events that the handler of `event` writes.
fn inherited<H: Handler>(event: &Envelope<'_>) -> Result<Headers, EnqueueError> {
    let (id, own) = (event.id().to_string(), Headers::new());
    let own = own.with("causation-id", &id)?.with("correlation-id", &id)?;
    // It comes from other services, and must not be able to fail the event.
    let correlation = event
        .header("correlation-id")
        .filter(|value| value.len() <= MAX_CORRELATION_BYTES);
    let own = correlation
        .and_then(|value| own.clone().with("correlation-id", value).ok())
        .unwrap_or(own);
    let mut present = H::INHERIT
        .iter()
        .filter_map(|name| Some((*name, event.header(name)?)));
    present.try_fold(own, |headers, (name, value)| headers.with(name, value))
}
