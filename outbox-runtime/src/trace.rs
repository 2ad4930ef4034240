//! The current span as W3C Trace Context headers.

use opentelemetry::trace::TraceContextExt;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// Takes the current `tracing` span, or else the current OpenTelemetry context. Needs no global propagator.
pub fn headers() -> Vec<(&'static str, String)> {
    let contexts = [
        tracing::Span::current().context(),
        opentelemetry::Context::current(),
    ];
    let mut spans = contexts
        .iter()
        .map(|context| context.span().span_context().clone());
    let Some(span) = spans.find(opentelemetry::trace::SpanContext::is_valid) else {
        return Vec::new();
    };
    let parent = format!(
        "00-{}-{}-{:02x}",
        span.trace_id(),
        span.span_id(),
        span.trace_flags().to_u8()
    );
    let mut headers = vec![("traceparent", parent)];
    // The state comes from other services, and must not be able to fail an enqueue.
    let state = span.trace_state().header();
    if (1..=512).contains(&state.len()) && !state.contains(char::is_control) {
        headers.push(("tracestate", state));
    }
    headers
}
