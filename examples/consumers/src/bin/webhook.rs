//! Receives the relay's requests at `LISTEN`, by default 127.0.0.1:8080, until Ctrl-C.
//!
//! `WEBHOOK_SECRET` is the relay's `signing_secret`.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use consumers::Invoicing;
use outbox_consumer::{BoxError, Consumer, Envelope, Error, Source};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let secret = std::env::var("WEBHOOK_SECRET")
        .map_err(|_| "set WEBHOOK_SECRET to the relay's signing_secret")?;
    let consumer = Consumer::new(consumers::open_database().await?, Source::none(), Invoicing)
        .webhook_secret(secret);
    let receiver = consumer.clone();
    let receive = async move |headers: HeaderMap, body: Bytes| {
        // After 400 the relay parks the event, and after 401 or 503 it sends it again.
        let envelope = Envelope::from_headers(&headers, &body)
            .map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        match receiver.deliver(&envelope).await {
            Ok(_) => Ok(StatusCode::NO_CONTENT),
            Err(error @ Error::Signature { .. }) => {
                Err((StatusCode::UNAUTHORIZED, error.to_string()))
            }
            Err(error) => Err((StatusCode::SERVICE_UNAVAILABLE, error.to_string())),
        }
    };
    let address = std::env::var("LISTEN").unwrap_or_else(|_| "127.0.0.1:8080".to_owned());
    let listener = tokio::net::TcpListener::bind(address).await?;
    let routes = axum::Router::new().route("/", axum::routing::post(receive));
    tokio::spawn(axum::serve(listener, routes).into_future());

    // This retries what an earlier process has parked, also while no request comes.
    let shutdown = async { drop(tokio::signal::ctrl_c().await) };
    Ok(consumer.run_until(shutdown).await?)
}
