//! `outbox inbox`, on what a real consumer has parked.

use std::process::Output;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use outbox_consumer::testing::envelope;
use outbox_consumer::{BoxError, Consumer, Envelope, Handler, Outcome, Received, Source};
use outbox_runtime::{OutboxEvent, OwnedEnvelope};
use serde_json::{Value, json};
use sqlx::{
    AssertSqlSafe, MySqlConnection, MySqlPool, PgConnection, PgPool, SqliteConnection, SqlitePool,
};
use tokio::sync::Semaphore;

use crate::brokers::Broker;
use crate::brokers::nats::{self, Nats};
use crate::rig::{Process, Rig, on_each_database, outbox, until};

const NO_SUCH_ID: &str = "00000000-0000-0000-0000-000000000000";

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order")]
struct CountedV1 {
    #[outbox(key)]
    key: String,
    number: i32,
}

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
#[outbox(aggregate = "order", oldest)]
struct CountedV2 {
    #[outbox(key)]
    key: String,
}

/// What a test changes in a running handler.
struct Script {
    failing: Mutex<Vec<i32>>,
    /// A handler that does not fail waits for a permit.
    gate: Semaphore,
}

struct Counting<C>(Arc<Script>, std::marker::PhantomData<fn(C)>);

macro_rules! handler {
    ($connection:ty) => {
        impl Handler for Counting<$connection> {
            const NAME: &'static str = "counting";
            type Connection = $connection;
            type Event = CountedV1;

            async fn handle(
                &self,
                db: &mut $connection,
                received: Received<CountedV1>,
            ) -> Result<(), BoxError> {
                let number = received.event.number;
                if self.0.failing.lock().unwrap().contains(&number) {
                    return Err("no \u{1b}[2J\0stock".into());
                }
                let insert = format!("INSERT INTO effects SELECT count(*), {number} FROM effects");
                sqlx::query(AssertSqlSafe(insert)).execute(db).await?;
                drop(self.0.gate.acquire().await?);
                Ok(())
            }
        }
    };
}

handler!(MySqlConnection);
handler!(PgConnection);
handler!(SqliteConnection);

struct Scene<H: Handler> {
    rig: Rig,
    script: Arc<Script>,
    consumer: Consumer<H>,
}

impl<C> Scene<Counting<C>>
where
    Counting<C>: Handler<Connection = C>,
{
    async fn new(
        rig: Rig,
        pool: impl outbox_consumer::Pool<Connection = C>,
        source: Source,
    ) -> Self {
        rig.sql("CREATE TABLE effects (place bigint, number bigint)")
            .await;
        let script = Arc::new(Script {
            failing: Mutex::default(),
            gate: Semaphore::new(1),
        });
        let handler = Counting(Arc::clone(&script), std::marker::PhantomData);
        let consumer = Consumer::new(pool, source, handler).max_attempts(1);
        Self {
            rig,
            script,
            consumer,
        }
    }
}

async fn on_postgres(rig: Rig) -> Scene<Counting<PgConnection>> {
    let pool = PgPool::connect(&rig.url).await.unwrap();
    Scene::new(rig, pool, Source::none()).await
}

async fn on_sqlite(rig: Rig) -> Scene<Counting<SqliteConnection>> {
    let pool = SqlitePool::connect(&rig.url).await.unwrap();
    Scene::new(rig, pool, Source::none()).await
}

async fn on_mysql(rig: Rig) -> Scene<Counting<MySqlConnection>> {
    let pool = MySqlPool::connect(&rig.url).await.unwrap();
    Scene::new(rig, pool, Source::none()).await
}

impl<H: Handler> Scene<H> {
    fn fail_on(&self, numbers: &[i32]) {
        *self.script.failing.lock().unwrap() = numbers.to_vec();
    }

    async fn deliver(&self, event: &OwnedEnvelope) -> Outcome {
        self.consumer.deliver(&event.as_envelope()).await.unwrap()
    }

    /// Delivers a new event, and gives its id.
    async fn send(&self, key: &str, number: i32) -> String {
        let event = counted(key, number);
        self.deliver(&event).await;
        event.as_envelope().id().to_string()
    }

    fn inbox(&self, arguments: &[&str]) -> String {
        self.rig
            .say(&[&["inbox"], arguments, &["--consumer", "counting"]].concat())
    }

    fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.inbox(&[arguments, &["--format", "json"]].concat())).unwrap()
    }

    /// The effects in order, once nothing is stored any more.
    async fn effects(&self) -> Vec<i64> {
        self.rig
            .until_rows("outbox_inbox_parked WHERE consumer = 'counting'", 0)
            .await;
        let numbers = sqlx::query_scalar("SELECT number FROM effects ORDER BY place");
        numbers.fetch_all(&self.rig.pool).await.unwrap()
    }
}

fn counted(key: &str, number: i32) -> OwnedEnvelope {
    envelope(&CountedV1 {
        key: key.to_owned(),
        number,
    })
    .unwrap()
}

#[track_caller]
fn assert_refused(output: &Output, text: &str) {
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && error.contains(text),
        "{error}"
    );
}

macro_rules! in_each_scene {
    ($($test:ident),+) => {
        $(on_each_database!($test: super::on_sqlite, super::on_postgres, super::on_mysql);)+
    };
}

in_each_scene!(
    a_retry_lets_the_key_go_on_in_order,
    a_discard_keeps_a_copy_and_the_claim,
    a_wrong_name_or_id_changes_nothing,
    stored_text_stays_text,
    without_the_tables_only_status_works
);

async fn a_retry_lets_the_key_go_on_in_order(scene: Scene<impl Handler>) {
    scene.fail_on(&[2]);
    scene.send("k", 1).await;
    let id = scene.send("k", 2).await;
    for (key, number) in [("k", 3), ("k", 4), ("other", 100)] {
        scene.send(key, number).await;
    }

    let list = scene.inbox(&["list"]);
    assert!(
        list.starts_with(&format!(
            "  {id}  Counted v1, order k\n    parked after 1 attempt, stored "
        )) && list.contains(" ago, with 2 waiting behind it: no ")
            && list.lines().count() == 2,
        "{list}"
    );
    scene
        .rig
        .sql("UPDATE outbox_inbox_parked SET parked_at = '2020-01-01T00:00:00.000Z'")
        .await;
    let listed = &scene.json(&["list"])[0];
    assert_eq!(
        json!([
            listed["id"],
            listed["state"],
            listed["attempts"],
            listed["waiting"],
            listed.get("payload")
        ]),
        json!([id, "parked", 1, 2, null])
    );
    assert_eq!(
        scene.json(&["show", &id])["payload"],
        json!({"key": "k", "number": 2})
    );
    let backlog = &scene.rig.status()["consumers"][0];
    assert_eq!(
        json!([backlog["name"], backlog["parked"], backlog["waiting"]]),
        json!(["counting", 1, 2])
    );
    for age in [&listed["age_seconds"], &backlog["oldest_age_seconds"]] {
        assert!((1e8..1e10).contains(&age.as_f64().unwrap()));
    }
    assert!(
        scene
            .rig
            .say(&["status"])
            .contains("  counting: 1 parked, 2 waiting, the oldest for ")
    );

    // A retry that fails again starts from no attempts.
    assert_eq!(scene.inbox(&["retry", "--all"]), "Queued 1 event again.\n");
    scene
        .rig
        .until_rows("outbox_inbox_parked WHERE state = 'parked'", 1)
        .await;
    assert_eq!(scene.json(&["list"])[0]["attempts"], 1);

    scene.fail_on(&[]);
    assert_eq!(scene.inbox(&["retry", &id]), "Queued 1 event again.\n");
    scene.send("k", 5).await;
    assert_eq!(scene.effects().await, [1, 100, 2, 3, 4, 5]);
    assert_eq!(scene.inbox(&["list"]), "No event is parked.\n");
    assert_eq!(scene.rig.status()["consumers"], json!([]));
}

async fn a_discard_keeps_a_copy_and_the_claim(scene: Scene<impl Handler>) {
    scene.fail_on(&[1]);
    let first = counted("k", 1);
    scene.deliver(&first).await;
    scene.send("k", 2).await;
    scene
        .deliver(&envelope(&CountedV2 { key: "new".into() }).unwrap())
        .await;
    assert_eq!(scene.json(&["list"])[1]["state"], "newer");
    assert!(
        scene
            .inbox(&["list", "--limit", "1"])
            .ends_with("\n  and 1 more\n")
    );
    // As if they had been pruned.
    scene.rig.sql("DELETE FROM outbox_inbox").await;

    let id = first.as_envelope().id().to_string();
    assert_eq!(
        scene.inbox(&["discard", &id, "--reason", "it's {late}"]),
        "Discarded 1 event; see outbox_inbox_discarded.\n"
    );
    let copy = "outbox_inbox_discarded WHERE reason = 'it''s {late}' AND type = 'Counted' AND length(payload) = 22";
    assert_eq!(scene.rig.count(copy).await, 1);
    scene.fail_on(&[]);
    assert_eq!(scene.deliver(&first).await, Outcome::Duplicate);

    assert!(
        scene
            .inbox(&["discard", "--all"])
            .starts_with("Discarded 1 event;")
    );
    assert_eq!(scene.effects().await, [2]);
}

async fn a_wrong_name_or_id_changes_nothing(scene: Scene<impl Handler>) {
    scene.fail_on(&[1]);
    let (parked, waiting) = (scene.send("k", 1).await, scene.send("k", 2).await);
    scene.fail_on(&[]);
    scene
        .rig
        .sql(format!(
            "INSERT INTO outbox_inbox (consumer, event_id) VALUES ('other', '{parked}')"
        ))
        .await;
    let inbox = |arguments: &[&str]| scene.rig.outbox(&[&["inbox"], arguments].concat());
    for verb in ["retry", "discard"] {
        for wrong in [NO_SUCH_ID, &waiting] {
            let output = inbox(&[verb, "--consumer", "counting", &parked, wrong]);
            assert_refused(&output, &format!("no parked event with the id {wrong}"));
        }
        assert_refused(
            &inbox(&[verb, "--consumer", "it's", "--all"]),
            "`it's` has taken no event",
        );
        assert_refused(
            &inbox(&[verb, "--consumer", "other", &parked]),
            "no parked event",
        );
        assert!(
            inbox(&[verb, "--consumer", "other", "--all"])
                .status
                .success()
        );
        assert_refused(&inbox(&[verb, "--consumer", "counting"]), "required");
        assert_refused(&inbox(&[verb, "--all"]), "pass --consumer");
        let rehearsal = scene.inbox(&[verb, "--all", "--dry-run"]);
        assert!(rehearsal.starts_with(&format!("Would {verb} 1 event.\n  {parked}")));
    }
    assert_refused(
        &inbox(&["list", "--consumer", "countin"]),
        "has taken no event",
    );
    assert_refused(
        &inbox(&["show", "--consumer", "counting", NO_SUCH_ID]),
        "no parked event",
    );
    assert_eq!(
        scene
            .rig
            .count("outbox_inbox_parked WHERE state = 'parked'")
            .await,
        1
    );
    assert_eq!(scene.rig.count("outbox_inbox_discarded").await, 0);
}

async fn stored_text_stays_text(scene: Scene<impl Handler>) {
    scene.fail_on(&[1]);
    let id = scene.send("é\u{1b}[2J\n", 1).await;
    let headers = [
        ("ce-specversion", "1.0"),
        ("ce-id", NO_SUCH_ID),
        ("ce-type", "Counted"),
        ("ce-dataversion", "1"),
        ("ce-subject", "order"),
        ("ce-partitionkey", "k"),
        ("ce-time", "2020-01-01T00:00:00Z"),
        ("tenant", "a\u{1b}b"),
    ];
    let garbled = Envelope::from_headers(headers, b"\xff\x1b\0").unwrap();
    scene.deliver(&garbled.into_owned()).await;

    let (list, shown) = (scene.inbox(&["list"]), scene.inbox(&["show", NO_SUCH_ID]));
    assert!(
        list.contains(r"order é\u{1b}[2J\n") && list.contains(r"no \u{1b}[2J\u{0}stock"),
        "{list}"
    );
    assert!(
        shown.contains(r"header tenant: a\u{1b}b") && shown.contains(r"payload: \xff\u{1b}\u{0}"),
        "{shown}"
    );
    assert!(!(list + &shown).contains(['\u{1b}', '\0']));
    assert_eq!(scene.json(&["show", &id])["error"], "no \u{1b}[2J\0stock");
    assert_eq!(scene.json(&["show", NO_SUCH_ID])["payload_hex"], "ff1b00");
}

async fn without_the_tables_only_status_works(Scene { rig, .. }: Scene<impl Handler>) {
    rig.sql(
        "DROP TABLE outbox_inbox_parked; DROP TABLE outbox_inbox_discarded; DROP TABLE outbox_inbox_leases; \
         DROP TABLE outbox_additive_migrations",
    )
    .await;
    for command in [
        &["list"][..],
        &["show", NO_SUCH_ID],
        &["retry", "--all"],
        &["discard", "--all"],
    ] {
        let output = rig.outbox(&[&["inbox", "--consumer", "counting"], command].concat());
        assert_refused(&output, "run `outbox migrate`");
    }
    assert_eq!(rig.status()["consumers"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_discard_spares_the_event_that_a_handler_is_finishing() {
    let mut scene = on_postgres(Rig::postgres().await).await;
    let pause = Duration::from_millis(50);
    scene.consumer = scene
        .consumer
        .max_attempts(1_000_000)
        .backoff(pause, pause)
        .timeout(Duration::from_secs(600));
    scene.fail_on(&[1]);
    let id = scene.send("k", 1).await;
    let closed = scene.script.gate.acquire().await.unwrap();
    scene.fail_on(&[]);
    let sessions = "pg_stat_activity WHERE datname = current_database()";
    let handling = format!(
        "{sessions} AND state = 'idle in transaction' AND query LIKE 'INSERT INTO effects%'"
    );
    scene.rig.until_rows(&handling, 1).await;

    let mut discard = Process::spawn(outbox(&scene.rig.url).args([
        "inbox",
        "discard",
        "--consumer",
        "counting",
        &id,
    ]));
    scene
        .rig
        .until_rows(&format!("{sessions} AND wait_event_type = 'Lock'"), 1)
        .await;
    drop(closed);
    discard.succeeds().await;
    assert!(discard.output().starts_with("Discarded 0 events"));
    assert_eq!(scene.rig.count("outbox_inbox_discarded").await, 0);
    assert_eq!(scene.effects().await, [1]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs NATS: run `cargo xtask test`"]
async fn a_message_that_is_no_event_is_listed_and_discarded() {
    let (rig, mut broker) = (Rig::sqlite().await, <Nats>::start().await);
    broker.create("order").await;
    let pool = SqlitePool::connect(&rig.url).await.unwrap();
    let scene = Scene::new(rig, pool, Source::parse(&broker.url()).unwrap()).await;
    let jetstream = nats::connect(broker.nodes[0].port).await.unwrap();
    let stored = jetstream
        .publish("outbox.event.order", "hello".into())
        .await;
    stored.unwrap().await.unwrap();
    let parked = until("it is parked", async || {
        scene.rig.count("outbox_inbox_parked").await == 1
    });
    scene.consumer.clone().run_until(parked).await.unwrap();

    let listed = &scene.json(&["list"])[0];
    let (id, name) = (listed["id"].as_str().unwrap(), &listed["type"]);
    let shown = scene.inbox(&["show", id]);
    assert!(
        name == ""
            && shown.contains("a message that is no event")
            && shown.ends_with("payload: hello\n"),
        "{shown}"
    );
    assert!(
        scene
            .inbox(&["discard", id])
            .starts_with("Discarded 1 event;")
    );
}
