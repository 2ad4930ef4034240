//! Kafka's OAUTHBEARER, with tokens that expire while events flow.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use axum::http::{HeaderMap, StatusCode};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use outbox_consumer::{BoxError, Consumer, Handler, Received, Source};
use outbox_runtime::OutboxEvent;
use outbox_testbed::{KafkaListener, KafkaSetup, free_port};
use serde_json::json;

use crate::brokers::Broker;
use crate::brokers::kafka::Kafka;
use crate::rig::{Rig, until};

const LIFE_SECONDS: u64 = 4;
/// The broker's own validator takes a token without a signature, and ends a session with its token.
const SETTINGS: &str = r#"
    listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER
    listener.name.oauth.oauthbearer.connections.max.reauth.ms=60000
    listener.name.oauth.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";"#;

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", decode_only)]
struct Noted {
    n: u32,
}

struct Collect(Arc<Mutex<Vec<u32>>>);

impl Handler for Collect {
    const NAME: &'static str = "collect";
    type Connection = sqlx::SqliteConnection;
    type Event = Noted;

    async fn handle(
        &self,
        _: &mut Self::Connection,
        received: Received<Noted>,
    ) -> Result<(), BoxError> {
        self.0.lock().unwrap().push(received.event.n);
        Ok(())
    }
}

fn token() -> String {
    let claims =
        json!({"sub": "shop", "exp": UNIX_EPOCH.elapsed().unwrap().as_secs() + LIFE_SECONDS});
    [json!({"alg": "none"}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".")
        .concat()
}

/// Gives its options for a Kafka URL, but for the secret.
async fn token_endpoint(issued: Arc<AtomicUsize>) -> String {
    let issue = async move |headers: HeaderMap, form: String| {
        assert_eq!(form, "grant_type=client_credentials&scope=kafka%20write");
        if headers["authorization"] != format!("Basic {}", BASE64_STANDARD.encode("shop:hunter2")) {
            return (StatusCode::UNAUTHORIZED, String::new());
        }
        issued.fetch_add(1, Ordering::SeqCst);
        (StatusCode::OK, json!({"access_token": token()}).to_string())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/token", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(issue)).into_future());
    format!(
        "sasl.oauthbearer.method=oidc&sasl.oauthbearer.token.endpoint.url={url}&sasl.oauthbearer.client.id=shop&sasl.oauthbearer.scope=kafka%20write"
    )
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: run `cargo xtask test`"]
async fn tokens_are_renewed_under_load() {
    let (rig, inbox, port) = (Rig::sqlite().await, Rig::sqlite().await, free_port());
    let listener = KafkaListener {
        name: "OAUTH",
        protocol: "SASL_PLAINTEXT",
        port,
        advertised: format!("127.0.0.1:{port}"),
    };
    let mut kafka = <Kafka>::start_with(&KafkaSetup {
        listeners: vec![listener],
        settings: SETTINGS.to_owned(),
        logins: Vec::new(),
    });
    kafka.create("order").await;
    let issued = Arc::<AtomicUsize>::default();
    let endpoint = token_endpoint(Arc::clone(&issued)).await;
    let by_endpoint = |secret| {
        format!(
            "kafka://127.0.0.1:{port}?timeout_ms=3000&{endpoint}&sasl.oauthbearer.client.secret={secret}"
        )
    };

    rig.enqueue("order", [("a", r#"{"n":0}"#)]).await;
    let mut refused = rig.relay(&by_endpoint("wrong-secret"), &[]);
    refused.until_logged("has answered 401").await;
    assert!(!refused.log().contains("wrong-secret"));
    refused.signal("TERM");
    refused.succeeds().await;

    let file = rig.files.path().join("token");
    let rotate = || {
        std::fs::write(file.with_extension("new"), token() + "\r\n").unwrap();
        std::fs::rename(file.with_extension("new"), &file).unwrap();
    };
    rotate();
    let (relay, handled) = (
        rig.relay(&by_endpoint("hunter2"), &[]),
        Arc::<Mutex<_>>::default(),
    );
    let source = Source::parse(&format!(
        "kafka://127.0.0.1:{port}?token_file={}",
        file.display()
    ))
    .unwrap();
    let pool = sqlx::SqlitePool::connect(&inbox.url).await.unwrap();
    let consumer = tokio::spawn(Consumer::new(pool, source, Collect(Arc::clone(&handled))).run());
    // Each token is asked for half-way through the life of the last, so the first ones have expired by then.
    let mut written = 1;
    while issued.load(Ordering::SeqCst) < 8 {
        rig.enqueue(
            "order",
            (written..written + 10).map(|n| ("a", json!({"n": n}))),
        )
        .await;
        written += 10;
        rotate();
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let has_all = async || {
        rotate();
        assert!(!consumer.is_finished());
        handled.lock().unwrap().len() >= written as usize
    };
    until("all are handled", has_all).await;
    assert_eq!(*handled.lock().unwrap(), (0..written).collect::<Vec<_>>());
    assert!(!relay.log().contains("hunter2") && !relay.log().contains("eyJ"));
}

#[test]
fn a_secret_goes_only_to_an_endpoint_with_tls() {
    let url = "kafka://broker?sasl.oauthbearer.token.endpoint.url=http://issuer/token&sasl.oauthbearer.client.id=a&sasl.oauthbearer.client.secret=b";
    assert!(
        Source::parse(url)
            .unwrap_err()
            .to_string()
            .contains("needs an `https://` URL")
    );
    assert!(
        Source::parse("kafka://me:secret@broker?token_file=a")
            .unwrap_err()
            .to_string()
            .contains("remove the login")
    );
}
