//! An HTTP server that answers 404 for aggregates that it does not know.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use axum::response::AppendHeaders;
use outbox_testbed::Proxy;
use tokio::sync::watch;

use super::{Broker, Delivery, LIMIT};

pub struct Webhook {
    pub port: u16,
    pub proxy: Proxy,
    state: Arc<Mutex<State>>,
    /// While it is true, requests are recorded and get no answer.
    pub holding: watch::Sender<bool>,
}

struct State {
    received: HashMap<String, Vec<Delivery>>,
    limit: usize,
    status: StatusCode,
    retry_after: Option<String>,
    requests: Vec<(Instant, HeaderMap)>,
}

impl Webhook {
    pub fn answer(&self, status: u16) {
        self.state.lock().unwrap().status = StatusCode::from_u16(status).unwrap();
    }

    /// Adds this header to each answer.
    pub fn retry_after(&self, value: &str) {
        self.state.lock().unwrap().retry_after = Some(value.to_owned());
    }

    /// Every request so far, whatever its answer.
    pub fn requests(&self) -> Vec<(Instant, HeaderMap)> {
        self.state.lock().unwrap().requests.clone()
    }
}

impl State {
    fn receive(&mut self, headers: &HeaderMap, body: &[u8]) -> StatusCode {
        self.requests.push((Instant::now(), headers.clone()));
        match self
            .received
            .get_mut(headers["ce-subject"].to_str().unwrap())
        {
            _ if !self.status.is_success() => self.status,
            _ if body.len() > self.limit => StatusCode::PAYLOAD_TOO_LARGE,
            None => StatusCode::NOT_FOUND,
            Some(received) => {
                let headers = headers
                    .iter()
                    .map(|(name, value)| (name.to_string(), value.as_bytes().to_vec()));
                received.push(Delivery {
                    headers: headers.collect(),
                    body: body.to_vec(),
                });
                self.status
            }
        }
    }
}

impl Broker for Webhook {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let state = Arc::new(Mutex::new(State {
            received: HashMap::new(),
            limit: LIMIT,
            status: StatusCode::ACCEPTED,
            retry_after: None,
            requests: Vec::new(),
        }));
        let (port, holding) = (
            listener.local_addr().unwrap().port(),
            watch::Sender::new(false),
        );
        let (shared, held) = (Arc::clone(&state), holding.clone());
        let handler = async move |headers: HeaderMap, body: Bytes| {
            let status = shared.lock().unwrap().receive(&headers, &body);
            let retry_after = shared
                .lock()
                .unwrap()
                .retry_after
                .clone()
                .map(|value| ("retry-after", value));
            drop(held.subscribe().wait_for(|holding| !holding).await);
            (
                status,
                [("location", "/elsewhere")],
                AppendHeaders(retry_after),
                "a\0b",
            )
        };
        let routes = axum::Router::new()
            .route("/hook", axum::routing::post(handler))
            .fallback(async || "ok");
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self {
            port,
            proxy: Proxy::speaking(outbox_testbed::Protocol::Http, port),
            state,
            holding,
        }
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}/hook?token=hunter2", self.proxy.port)
    }

    async fn create(&mut self, aggregate: &str) {
        self.state
            .lock()
            .unwrap()
            .received
            .insert(aggregate.to_owned(), Vec::new());
    }

    async fn take(&mut self, aggregate: &str) -> Vec<Delivery> {
        self.state.lock().unwrap().received[aggregate].clone()
    }

    async fn raise_limit(&mut self, _aggregate: &str) {
        self.state.lock().unwrap().limit *= 3;
    }

    fn stop(&mut self) {
        self.answer(503);
    }

    fn restart(&mut self) {
        self.answer(204);
    }

    fn go_silent(&mut self) {
        self.proxy.silence();
    }
}
