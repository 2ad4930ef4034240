//! A handler that enqueues: its trace, and how to test one.

use opentelemetry::trace::TracerProvider;
use outbox_consumer::{BoxError, Consumer, Handler, Received, Source, testing};
use outbox_runtime::{Headers, OutboxEvent, migrate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{SqliteConnection, SqlitePool};
use tracing_subscriber::layer::SubscriberExt;

use crate::databases::{count, sqlite};
use crate::rig::NotedV1;

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const SPAN: &str = "b7ad6b7169203331";

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", decode_only)]
struct PaidV1 {
    #[outbox(key)]
    order: String,
    dollars: i64,
}

#[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
#[outbox(upcast_from = PaidV1)]
struct PaidV2 {
    #[outbox(key)]
    order: String,
    cents: i64,
}

impl From<PaidV1> for PaidV2 {
    fn from(PaidV1 { order, dollars }: PaidV1) -> Self {
        Self {
            order,
            cents: dollars * 100,
        }
    }
}

struct Booking;

impl Handler for Booking {
    const NAME: &'static str = "booking";
    const INHERIT: &'static [&'static str] = &["Tenant"];
    type Connection = SqliteConnection;
    type Event = PaidV2;

    async fn handle(
        &self,
        db: &mut SqliteConnection,
        received: Received<PaidV2>,
    ) -> Result<(), BoxError> {
        tokio::task::yield_now().await;
        let PaidV2 { order, cents } = received.event;
        NotedV1 {
            key: order,
            n: cents,
        }
        .enqueue_on(db)
        .await?;
        if cents < 0 {
            Err("it is negative".into())
        } else {
            Ok(())
        }
    }
}

#[tokio::test]
async fn a_test_gives_it_any_version_and_sees_what_it_has_enqueued() {
    let (pool, _files) = sqlite().await;
    migrate(&pool).await.unwrap();
    let paid = |dollars| PaidV1 {
        order: "7".to_owned(),
        dollars,
    };
    for dollars in [3, 4] {
        let enqueued: Vec<NotedV1> = testing::handle(&pool, &Booking, &paid(dollars))
            .await
            .unwrap();
        assert_eq!(
            enqueued,
            [NotedV1 {
                key: "7".to_owned(),
                n: dollars * 100
            }]
        );
    }
    let error = testing::handle::<NotedV1, _>(&pool, &Booking, &paid(-1))
        .await
        .unwrap_err();
    assert_eq!(
        (&*error.to_string(), count!(&pool, "outbox")),
        ("it is negative", 2)
    );
}

/// The headers of what the handler enqueues for an event with this `traceparent`.
async fn passed_on(pool: &SqlitePool, parent: &str) -> serde_json::Value {
    let row = PaidV2 {
        order: "7".to_owned(),
        cents: 1,
    }
    .to_row()
    .unwrap();
    let message = outbox_relay::Message::from(row)
        .with_header("traceparent", parent)
        .with_header("tracestate", "a=b");
    let consumer = Consumer::new(pool.clone(), Source::none(), Booking);
    outbox_relay::Sink::publish(&consumer, &message)
        .await
        .unwrap();
    let others = "json_remove(headers, '$.causation-id', '$.correlation-id')";
    let headers = sqlx::query_scalar(sqlx::AssertSqlSafe(format!(
        "SELECT {others} FROM outbox ORDER BY seq DESC"
    )));
    let headers: String = headers.fetch_one(pool).await.unwrap();
    serde_json::from_str(&headers).unwrap()
}

#[tokio::test]
async fn the_trace_goes_on_into_what_it_enqueues() {
    let (pool, _files) = sqlite().await;
    migrate(&pool).await.unwrap();
    let parent = format!("00-{TRACE}-{SPAN}-01");
    assert_eq!(
        passed_on(&pool, &parent).await,
        serde_json::json!({"traceparent": parent, "tracestate": "a=b"})
    );
    assert_eq!(passed_on(&pool, "00-nonsense").await, serde_json::json!({}));

    let provider = opentelemetry_sdk::trace::SdkTracerProvider::builder().build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    // While there is only one subscriber, other threads may switch a span off for this one too.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _guard = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
    let headers = passed_on(&pool, &parent).await;
    let child = headers["traceparent"].as_str().unwrap();
    assert!(
        child.contains(TRACE) && !child.contains(SPAN),
        "{child} is not of the handler's own span"
    );
    assert_eq!(headers["tracestate"], "a=b");
}

#[tokio::test]
async fn a_handlers_events_inherit_only_the_headers_that_it_names() {
    let (pool, _files) = sqlite().await;
    migrate(&pool).await.unwrap();
    let paid = PaidV2 {
        order: "o".to_owned(),
        cents: 1,
    };
    let last = async || {
        let query = sqlx::query_scalar("SELECT headers FROM outbox ORDER BY seq DESC");
        let text: String = query.fetch_one(&pool).await.unwrap();
        serde_json::from_str::<serde_json::Value>(&text).unwrap()
    };
    let given = Headers::new()
        .with("tenant", "acme")
        .unwrap()
        .with("user", "7")
        .unwrap();
    let envelope = given
        .clone()
        .scope_blocking(|| testing::envelope(&paid))
        .unwrap();
    let consumer = Consumer::new(pool.clone(), Source::none(), Booking);
    consumer.deliver(&envelope.as_envelope()).await.unwrap();
    let id = envelope.as_envelope().id();
    assert_eq!(
        last().await,
        serde_json::json!({"Tenant": "acme", "causation-id": id, "correlation-id": id})
    );

    let given = given.with("correlation-id", "request-1").unwrap();
    given
        .scope(testing::handle::<NotedV1, _>(&pool, &Booking, &paid))
        .await
        .unwrap();
    let headers = last().await;
    assert_eq!(
        [&headers["Tenant"], &headers["correlation-id"]],
        ["acme", "request-1"]
    );
    assert!(headers.get("user").is_none());
}
