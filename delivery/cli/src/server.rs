//! `/metrics`, `/healthz` and `/readyz`.

use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusBuilder;
use outbox_relay::Monitor;

pub async fn spawn(address: SocketAddr, monitor: Monitor) -> io::Result<()> {
    let listener = tokio::net::TcpListener::bind(address).await?;
    tracing::info!(address = %listener.local_addr()?, "serving metrics");
    let recorder = PrometheusBuilder::new()
        .install_recorder()
        .map_err(io::Error::other)?;
    let metrics = async move || {
        (
            [(CONTENT_TYPE, "text/plain; version=0.0.4")],
            in_order(&recorder.render()),
        )
    };
    let live = monitor.clone();
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route(
            "/healthz",
            get(async move || answer(live.is_live(), "the relay is not running".to_owned())),
        )
        .route("/readyz", get(async move || ready(&monitor)));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

fn ready(monitor: &Monitor) -> (StatusCode, String) {
    answer(
        monitor.is_ready(),
        monitor
            .stats()
            .error()
            .unwrap_or("the relay is not running")
            .to_owned(),
    )
}

fn answer(well: bool, otherwise: String) -> (StatusCode, String) {
    if well {
        (StatusCode::OK, "ok\n".to_owned())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, otherwise + "\n")
    }
}

/// The depth and the age first, for a person with curl.
fn in_order(metrics: &str) -> String {
    let mut families: Vec<_> = metrics.split_inclusive("\n\n").collect();
    families.sort_by_key(|family| {
        (
            !family.contains("outbox_pending_events"),
            !family.contains("outbox_oldest_age"),
            *family,
        )
    });
    families.concat()
}
