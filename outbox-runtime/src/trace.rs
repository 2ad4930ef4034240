//! W3C Trace Context: from the current span into an event's headers, and from those into a handler.

use std::any::Any;
use std::cell::RefCell;

const MAX_STATE_BYTES: usize = 512;

thread_local! {
    static PARENT: RefCell<Option<Context>> = const { RefCell::new(None) };
}

/// The trace that an event has brought.
#[doc(hidden)]
pub struct ParentTrace(Option<Context>);

#[derive(Clone)]
struct Context {
    trace_id: u128,
    span_id: u64,
    flags: u8,
    state: String,
}

/// Of the current span. Without one, a handler passes on what its own event has brought.
pub(crate) fn headers() -> Vec<(&'static str, String)> {
    #[cfg(feature = "opentelemetry")]
    let current = open_telemetry::current();
    #[cfg(not(feature = "opentelemetry"))]
    let current = None;
    let Some(Context {
        trace_id,
        span_id,
        flags,
        state,
    }) = current.or_else(|| PARENT.with_borrow(Clone::clone))
    else {
        return Vec::new();
    };
    let mut headers = vec![(
        "traceparent",
        format!("00-{trace_id:032x}-{span_id:016x}-{flags:02x}"),
    )];
    // The state comes from other services, and must not be able to fail an enqueue.
    if (1..=MAX_STATE_BYTES).contains(&state.len()) && !state.contains(char::is_control) {
        headers.push(("tracestate", state));
    }
    headers
}

impl ParentTrace {
    /// A `traceparent` that is not valid counts as none.
    pub fn new(parent: Option<&str>, state: Option<&str>) -> Self {
        Self(parent.and_then(|parent| Context::parse(parent, state.unwrap_or_default())))
    }

    /// Makes it the parent of a `tracing::Span`. That crate is optional here, so the type is not named.
    #[cfg_attr(
        not(feature = "opentelemetry"),
        allow(unused_variables, clippy::unused_self)
    )]
    pub fn adopt(&self, span: &dyn Any) {
        #[cfg(feature = "opentelemetry")]
        if let (Some(trace), Some(span)) = (&self.0, span.downcast_ref()) {
            open_telemetry::set_parent(span, trace);
        }
    }

    /// `work` must not unwind.
    pub fn scope<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let outer = PARENT.replace(self.0.take());
        let outcome = work();
        self.0 = PARENT.replace(outer);
        outcome
    }
}

impl Context {
    fn parse(parent: &str, state: &str) -> Option<Self> {
        let mut parts = parent.split('-');
        let mut hex = |digits: usize| {
            let is_hex = |part: &&str| {
                part.len() == digits && part.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            u128::from_str_radix(parts.next().filter(is_hex)?, 16).ok()
        };
        let (version, trace_id, span_id, flags) = (
            hex(2)?,
            hex(32)?,
            hex(16)?.try_into().ok()?,
            hex(2)?.try_into().ok()?,
        );
        (version != 0xff && trace_id != 0 && span_id != 0).then(|| Self {
            trace_id,
            span_id,
            flags,
            state: state.to_owned(),
        })
    }
}

/// It needs no global propagator.
#[cfg(feature = "opentelemetry")]
mod open_telemetry {
    use opentelemetry::trace::{SpanContext, TraceContextExt, TraceFlags};
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use super::Context;

    /// The current `tracing` span, or else the current OpenTelemetry context.
    pub(super) fn current() -> Option<Context> {
        let contexts = [
            tracing::Span::current().context(),
            opentelemetry::Context::current(),
        ];
        let span = contexts
            .iter()
            .map(|context| context.span().span_context().clone())
            .find(SpanContext::is_valid)?;
        Some(Context {
            trace_id: u128::from_be_bytes(span.trace_id().to_bytes()),
            span_id: u64::from_be_bytes(span.span_id().to_bytes()),
            flags: span.trace_flags().to_u8(),
            state: span.trace_state().header(),
        })
    }

    pub(super) fn set_parent(span: &tracing::Span, trace: &Context) {
        let (flags, state) = (
            TraceFlags::new(trace.flags),
            trace.state.parse().unwrap_or_default(),
        );
        let parent = SpanContext::new(
            trace.trace_id.into(),
            trace.span_id.into(),
            flags,
            true,
            state,
        );
        // It fails where no layer records the span.
        let _ = span.set_parent(opentelemetry::Context::new().with_remote_span_context(parent));
    }
}
