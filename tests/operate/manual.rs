//! What the manual tells operators to do.

use std::fs;

use outbox_consumer::{BoxError, Consumer, Handler, Received, Source, testing};
use outbox_testbed::run;

use crate::rig::{Rig, outbox};

#[derive(
    serde::Serialize, serde::Deserialize, schemars::JsonSchema, outbox_runtime::OutboxEvent,
)]
struct NotedV1 {
    #[outbox(key)]
    key: String,
}

struct Failing;

impl Handler for Failing {
    const NAME: &'static str = "failing";
    type Connection = sqlx::PgConnection;
    type Event = NotedV1;

    async fn handle(
        &self,
        _: &mut sqlx::PgConnection,
        _: Received<NotedV1>,
    ) -> Result<(), BoxError> {
        Err("it fails".into())
    }
}

fn block(language: &str) -> &'static str {
    let (_, rest) = include_str!("../../docs/deploying.md")
        .split_once(&format!("```{language}\n"))
        .unwrap();
    rest.split_once("```").unwrap().0
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn the_grants_are_enough() {
    let rig = Rig::postgres().await;
    rig.sql(format!(
        "CREATE ROLE writer; CREATE ROLE relay LOGIN; CREATE ROLE consumer LOGIN; {}",
        block("sql")
    ))
    .await;
    rig.sql(
        "SET LOCAL ROLE writer; \
         INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) VALUES ('order', 'k', 'Noted', 1, '1')",
    )
    .await;
    let relay =
        |arguments: &[&str]| run(outbox(&rig.url.replace("postgres@", "relay@")).args(arguments));
    let delivered = relay(&[
        "relay",
        "--to",
        "stdout",
        "--mode",
        "poll",
        "--until-empty",
        "--retain",
        "1h",
    ]);
    assert_eq!(
        (
            delivered.lines().count(),
            relay(&["replay", "--to", "stdout", "--all"])
        ),
        (1, delivered.clone())
    );
    assert!(relay(&["status"]).starts_with("Pending: 0"));

    let pool = sqlx::PgPool::connect(&rig.url.replace("postgres@", "consumer@")).await;
    let consumer = Consumer::new(pool.unwrap(), Source::none(), Failing).max_attempts(1);
    let event = testing::envelope(&NotedV1 { key: "k".into() }).unwrap();
    consumer.deliver(&event.as_envelope()).await.unwrap();
    assert!(relay(&["status"]).contains("failing: 1 parked"));

    // A role from before there were consumers.
    rig.sql("REVOKE ALL ON outbox_inbox_parked FROM relay")
        .await;
    assert!(relay(&["status"]).contains("Consumers are not shown"));
    assert!(relay(&["status", "--format", "json"]).contains(r#""consumers": null"#));
}

#[tokio::test]
async fn the_configuration_file_is_read() {
    let rig = Rig::sqlite().await;
    let file = |name| rig.files.path().join(name);
    fs::write(
        file("outbox.toml"),
        block("toml").replace("/run/secrets/", ""),
    )
    .unwrap();
    fs::write(file("database-url"), &rig.url).unwrap();
    fs::write(file("kafka-password"), "x").unwrap();
    assert!(
        run(outbox("")
            .env_remove("DATABASE_URL")
            .env("OUTBOX_CONFIG", file("outbox.toml"))
            .arg("status"))
        .starts_with("Pending")
    );
}
