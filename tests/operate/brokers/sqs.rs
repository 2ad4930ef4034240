//! ElasticMQ, with a FIFO queue for each aggregate. A front adds what it lacks of SQS: a queue's limit of size, and
//! batches that fail in part.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use outbox_testbed::{Aws, Proxy};
use serde_json::{Value, json};

use super::{Broker, Delivery, LIMIT};

pub struct Sqs {
    pub emulator: Aws,
    pub client: Client,
    pub faults: Arc<Faults>,
    proxy: Proxy,
}

#[derive(Default)]
pub struct Faults {
    is_down: AtomicBool,
    has_raised_limit: AtomicBool,
    /// With this, every seventh entry fails while the rest of its batch goes on.
    pub is_flaky: AtomicBool,
    pub entries: AtomicUsize,
}

/// Speaks the JSON protocol, with no SDK.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub endpoint: String,
}

impl Client {
    pub fn new(emulator: &Aws) -> Self {
        #[allow(deprecated, reason = "it is the relay's provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Self {
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            endpoint: format!("http://127.0.0.1:{}", emulator.port),
        }
    }

    /// moto tells the service by the credentials' scope.
    pub fn post(&self, service: &str) -> reqwest::RequestBuilder {
        let scope = format!(
            "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/{service}/aws4_request, SignedHeaders=host, Signature=0"
        );
        self.http
            .post(&self.endpoint)
            .header("authorization", scope)
    }

    pub async fn call(&self, action: &str, request: Value) -> Value {
        let (status, answer) = self.try_call(action, &request).await;
        assert!(status.is_success(), "{action}: {answer}");
        answer
    }

    pub async fn create(&self, name: &str, mut attributes: Value) -> Value {
        if name.contains(".fifo") {
            attributes["FifoQueue"] = "true".into();
        }
        self.call(
            "CreateQueue",
            json!({"QueueName": name, "Attributes": attributes}),
        )
        .await["QueueUrl"]
            .take()
    }

    pub async fn url(&self, name: &str) -> Value {
        self.call("GetQueueUrl", json!({"QueueName": name})).await["QueueUrl"].take()
    }

    /// Receives and deletes every message.
    pub async fn drain(&self, name: &str) -> Vec<Delivery> {
        let (url, mut deliveries) = (self.url(name).await, Vec::new());
        let receive =
            json!({"QueueUrl": url, "MaxNumberOfMessages": 10, "MessageAttributeNames": ["All"]});
        while let Some(messages @ [_, ..]) =
            self.call("ReceiveMessage", receive.clone()).await["Messages"]
                .as_array()
                .map(Vec::as_slice)
        {
            let entries = messages.iter().enumerate().map(
                |(id, one)| json!({"Id": id.to_string(), "ReceiptHandle": one["ReceiptHandle"]}),
            );
            self.call(
                "DeleteMessageBatch",
                json!({"QueueUrl": url, "Entries": entries.collect::<Value>()}),
            )
            .await;
            deliveries.extend(messages.iter().map(|message| {
                let attributes = message["MessageAttributes"]
                    .as_object()
                    .into_iter()
                    .flatten();
                let headers = attributes.map(|(name, value)| {
                    (name.clone(), value["StringValue"].as_str().unwrap().into())
                });
                Delivery {
                    headers: headers.collect(),
                    body: message["Body"].as_str().unwrap().into(),
                }
            }));
        }
        deliveries
    }

    async fn try_call(&self, action: &str, request: &Value) -> (StatusCode, Value) {
        let post = self
            .post("sqs")
            .header("x-amz-target", format!("AmazonSQS.{action}"))
            .header("content-type", "application/x-amz-json-1.0");
        let response = post.body(request.to_string()).send().await.unwrap();
        (
            response.status(),
            serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default(),
        )
    }
}

async fn front(
    State((client, faults)): State<(Client, Arc<Faults>)>,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, String) {
    if faults.is_down.load(Ordering::SeqCst) {
        return (StatusCode::SERVICE_UNAVAILABLE, String::new());
    }
    let action = headers["x-amz-target"]
        .to_str()
        .unwrap()
        .trim_start_matches("AmazonSQS.");
    let (mut request, mut failed) = (serde_json::from_slice::<Value>(&body).unwrap(), Vec::new());
    if let Some(entries) = request.get_mut("Entries").and_then(Value::as_array_mut) {
        assert!(entries.len() <= 10);
        entries.retain(|entry| {
            assert!(entry["MessageAttributes"].as_object().unwrap().len() <= 10);
            let is_seventh = faults.entries.fetch_add(1, Ordering::SeqCst) % 7 == 0;
            let (code, message) = if entry["MessageBody"].as_str().unwrap().len() > LIMIT && !faults.has_raised_limit.load(Ordering::SeqCst) {
                ("InvalidParameterValue", format!("Message must be shorter than {LIMIT} bytes."))
            } else if is_seventh && faults.is_flaky.load(Ordering::SeqCst) {
                ("InternalError", "Try again.".to_owned())
            } else {
                return true;
            };
            failed.push(json!({"Id": entry["Id"], "Code": code, "Message": message, "SenderFault": code != "InternalError"}));
            false
        });
        if entries.is_empty() {
            return (
                StatusCode::OK,
                json!({"Successful": [], "Failed": failed}).to_string(),
            );
        }
    }
    let (status, mut answer) = client.try_call(action, &request).await;
    if status.is_success() && !failed.is_empty() {
        answer["Failed"] = failed.into();
    }
    (status, answer.to_string())
}

impl Broker for Sqs {
    async fn start() -> Self {
        let (emulator, faults) = (Aws::elasticmq(), Arc::<Faults>::default());
        let (client, listener) = (
            Client::new(&emulator),
            tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
        );
        let proxy = Proxy::start(listener.local_addr().unwrap().port());
        let router = axum::Router::new()
            .fallback(front)
            .with_state((client.clone(), Arc::clone(&faults)));
        tokio::spawn(axum::serve(listener, router).into_future());
        Self {
            emulator,
            client,
            faults,
            proxy,
        }
    }

    fn url(&self) -> String {
        format!(
            "sqs://{{aggregate}}.fifo?endpoint=http://127.0.0.1:{}&timeout_ms=5000",
            self.proxy.port
        )
    }

    async fn create(&mut self, aggregate: &str) {
        self.client
            .create(&format!("{aggregate}.fifo"), json!({}))
            .await;
    }

    async fn take(&mut self, aggregate: &str) -> Vec<Delivery> {
        self.client.drain(&format!("{aggregate}.fifo")).await
    }

    async fn raise_limit(&mut self, _aggregate: &str) {
        self.faults.has_raised_limit.store(true, Ordering::SeqCst);
    }

    /// The emulator would lose its messages.
    fn stop(&mut self) {
        self.faults.is_down.store(true, Ordering::SeqCst);
    }

    fn restart(&mut self) {
        self.faults.is_down.store(false, Ordering::SeqCst);
    }

    fn go_silent(&mut self) {
        self.proxy.silence();
    }
}
