//! Receives the relay's requests on 127.0.0.1:8080.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use outbox_runtime::Envelope;

#[tokio::main]
async fn main() -> Result<(), consumers::Error> {
    let pool = consumers::open_database().await?;
    let receive = async move |headers: HeaderMap, body: Bytes| {
        // 400 parks the event, and 503 has it sent again.
        let envelope = Envelope::from_headers(&headers, &body)
            .map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        consumers::handle(&pool, &envelope)
            .await
            .map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string()))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:8080").await?;
    Ok(axum::serve(
        listener,
        axum::Router::new().route("/", axum::routing::post(receive)),
    )
    .await?)
}
