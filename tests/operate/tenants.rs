//! One relay for a schema for each tenant.

use outbox_testbed::Postgres;
use serde_json::Value;
use sqlx::{AnyPool, AssertSqlSafe};

use crate::brokers::Broker;
use crate::brokers::webhook::Webhook;
use crate::commands::assert_refuses;
use crate::rig::{Process, Rig, on_each_database, until};

on_each_database!(
    new_tenants_are_served_and_a_broken_one_delays_none,
    a_tenant_that_is_made_again_is_read_from_its_start,
    an_idle_tenant_rests_until_it_has_work
);

struct Tenants<'a> {
    rig: &'a Rig,
    /// MySQL's schemas are the whole server's.
    prefix: String,
    end: &'static str,
}

impl<'a> Tenants<'a> {
    fn of(rig: &'a Rig) -> Self {
        let prefix = format!("{}_t", rig.url.rsplit('/').next().unwrap());
        // On SQLite, the files of the same extension.
        let end = if rig.url.starts_with("sqlite") {
            ".db"
        } else {
            ""
        };
        Self { rig, prefix, end }
    }

    fn flag(&self, pattern: &str) -> String {
        format!("--database-schemas={}", self.name(pattern))
    }

    fn name(&self, name: &str) -> String {
        [&self.prefix, name, self.end].concat()
    }

    async fn create(&self, name: &str) {
        if self.rig.url.starts_with("sqlite") {
            return std::fs::write(self.rig.files.path().join(self.name(name)), "").unwrap();
        }
        self.rig
            .sql(format!("CREATE SCHEMA {}", self.quoted(name)))
            .await;
    }

    fn quoted(&self, name: &str) -> String {
        let quote = if self.rig.is_mysql() { "`" } else { "\"" };
        format!(
            "{quote}{}{}{quote}",
            self.prefix,
            name.replace(quote, &quote.repeat(2))
        )
    }

    /// `$` stands for the tenant's schema.
    async fn sql(&self, name: &str, sql: &str) {
        if self.rig.url.starts_with("sqlite") {
            let pool = AnyPool::connect(&format!("{}_t{name}.db", self.rig.url))
                .await
                .unwrap();
            sqlx::raw_sql(AssertSqlSafe(sql.replace("$.", "")))
                .execute(&pool)
                .await
                .unwrap();
        } else {
            self.rig.sql(sql.replace('$', &self.quoted(name))).await;
        }
    }

    async fn enqueue(&self, name: &str) {
        self.sql(name, "INSERT INTO $.outbox (aggregatetype, aggregateid, type, version, payload) VALUES ('a', 'k', 'T', 1, '1')").await;
    }
}

async fn new_tenants_are_served_and_a_broken_one_delays_none(rig: Rig) {
    let (tenants, odd) = (Tenants::of(&rig), "B \"`;x");
    let all = tenants.flag("*");
    assert_refuses(&rig.url, &["migrate", &all], "no schema matches");
    for name in ["a", odd, "broken", "newer"] {
        tenants.create(name).await;
    }
    assert_eq!(
        rig.say(&["migrate", &all]).matches("at version 8").count(),
        4
    );
    tenants.sql("broken", "DROP TABLE $.outbox_epoch").await;
    tenants
        .sql(
            "newer",
            "INSERT INTO $.outbox_migrations (version) VALUES (99)",
        )
        .await;
    for name in ["broken", "newer", "a", odd] {
        tenants.enqueue(name).await;
    }
    rig.enqueue("order", [("k", 1)]).await;
    let status = rig.outbox(&["status", &all, "--format=json"]);
    let statuses: Value = serde_json::from_slice(&status.stdout).unwrap();
    assert_eq!(statuses[tenants.name("a")]["pending"], 1);
    assert!(
        status.status.code() == Some(2)
            && String::from_utf8_lossy(&status.stderr).contains("at version 99")
    );
    assert_refuses(&rig.url, &["dead", "list", &all], "matches 4 schemas");
    assert!(
        rig.say(&["find", "--key", "k", &tenants.flag("a")])
            .contains("pending since")
    );

    let mut relay = rig.relay("stdout", &[&all]);
    relay.until_printed(2).await;
    tenants.create("later").await;
    rig.say(&["migrate", &tenants.flag("later")]);
    tenants.sql("later", "INSERT INTO $.outbox_scheduled (aggregatetype, aggregateid, type, version, payload, due_at) VALUES ('a', 'k', 'T', 1, '1', '2020-01-01')").await;
    relay.until_printed(3).await;
    tenants
        .sql(
            "newer",
            "DELETE FROM $.outbox_migrations WHERE version = 99",
        )
        .await;
    relay.until_printed(4).await;
    relay.signal("TERM");
    relay.succeeds().await;
    let mut sources: Vec<_> = relay
        .events()
        .iter()
        .map(|event| event["source"].as_str().unwrap().to_owned())
        .collect();
    sources.sort();
    assert_eq!(
        sources,
        ["B%20%22%60%3Bx", "a", "later", "newer"]
            .map(|name| format!("outbox/{}", tenants.name(name)))
    );
    assert_eq!(rig.count("outbox").await, 1);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn two_hundred_share_ten_connections_and_one_slot_while_some_are_locked() {
    let cluster = Postgres::start(&[]);
    let rig = Rig::on(cluster.create_database(), tempfile::tempdir().unwrap()).await;
    let tenants = Tenants::of(&rig);
    for number in 0..200 {
        tenants.create(&number.to_string()).await;
    }
    rig.say(&["migrate", &tenants.flag("*")]);
    let mut lock = rig.pool.begin().await.unwrap();
    let tables: Vec<_> = (0..20)
        .map(|number| tenants.quoted(&number.to_string()) + ".outbox")
        .collect();
    let locking = AssertSqlSafe(format!("LOCK TABLE {}", tables.join(", ")));

    // Only the WAL tells it of an event in time.
    let url = format!("--database-url={}?application_name=relay", rig.url);
    let relay = rig.relay(
        "stdout",
        &[
            &url,
            &tenants.flag("*"),
            "--mode=cdc",
            "--poll-interval=1h",
            "--lease=1h",
        ],
    );
    relay.until_logged("reading the WAL").await;
    let is_served = async || {
        let connections = rig
            .count("pg_stat_activity WHERE application_name = 'relay'")
            .await;
        assert!(connections <= 10, "{connections}");
        relay.log().matches("partitions=64").count() == 200
    };
    until("every tenant is served", is_served).await;
    sqlx::raw_sql(locking).execute(&mut *lock).await.unwrap();
    for (printed, number) in (1..).zip(190..200) {
        tenants.enqueue(&number.to_string()).await;
        relay.until_printed(printed).await;
        assert!(is_served().await);
    }
    assert_eq!(rig.count("pg_replication_slots WHERE temporary").await, 1);
    lock.rollback().await.unwrap();
    tenants.enqueue("0").await;
    relay.until_printed(11).await;
}

async fn a_tenant_that_is_made_again_is_read_from_its_start(rig: Rig) {
    let tenants = Tenants::of(&rig);
    let all = tenants.flag("*");
    let fill = async |events: u32| {
        tenants.create("a").await;
        rig.say(&["migrate", &all]);
        let rows = (1..=events)
            .map(|number| format!("('a', 'k', 'T', 1, '{number}')"))
            .collect::<Vec<_>>()
            .join(",");
        tenants.sql("a", &format!("INSERT INTO $.outbox (aggregatetype, aggregateid, type, version, payload) VALUES {rows}")).await;
    };
    fill(50).await;
    // A long lease, so that no renewal finds the tables gone.
    let relay = rig.relay("stdout", &[&all, "--lease", "1h", "--mode", "poll"]);
    relay.until_printed(50).await;
    until("they are deleted", async || {
        rig.say(&["status", &all]).contains(" 0 pending")
    })
    .await;
    relay.signal("STOP");
    match rig.url.split(':').next().unwrap() {
        "sqlite" => std::fs::remove_file(rig.files.path().join(tenants.name("a"))).unwrap(),
        "mysql" => tenants.sql("a", "DROP SCHEMA $").await,
        _ => tenants.sql("a", "DROP SCHEMA $ CASCADE").await,
    }
    fill(100).await;
    relay.signal("CONT");
    relay.until_printed(100).await;
    let numbers = relay.events()[50..100]
        .iter()
        .map(|event| event["data"].as_u64().unwrap())
        .collect::<Vec<_>>();
    assert_eq!(numbers, (1..=50).collect::<Vec<_>>());
}

async fn an_idle_tenant_rests_until_it_has_work(rig: Rig) {
    let tenants = Tenants::of(&rig);
    let all = tenants.flag("*");
    for name in ["a", "b", "broken"] {
        tenants.create(name).await;
    }
    rig.say(&["migrate", &all]);
    let until_resting = async |pattern, count| {
        let status = || {
            rig.say(&["status", "--format=json", &tenants.flag(pattern)])
                .replace(' ', "")
        };
        until("they rest", async || {
            status().matches(r#""is_resting":true"#).count() == count
        })
        .await;
    };
    let relay = rig.relay("stdout", &[&all]);
    until_resting("*", 3).await;

    // The question for all of them fails now.
    tenants
        .sql(
            "broken",
            "DROP TABLE $.outbox_retained; DROP TABLE $.outbox_scheduled",
        )
        .await;
    tenants.enqueue("a").await;
    relay.until_printed(1).await;
    tenants.sql("b", "INSERT INTO $.outbox_scheduled (aggregatetype, aggregateid, type, version, payload, due_at) VALUES ('a', 'k', 'T', 1, '1', '2020-01-01')").await;
    relay.until_printed(2).await;

    // A resting relay still keeps one with another destination away.
    until_resting("a", 1).await;
    let rival = rig.relay("http://127.0.0.1:1", &[&tenants.flag("a")]);
    rival
        .until_logged("since that relay delivers to stdout")
        .await;
    tenants.enqueue("a").await;
    relay.until_printed(3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn four_hundred_files_with_backlogs_fit_in_the_usual_limit_of_open_files() {
    let (rig, mut hook) = (Rig::sqlite().await, Webhook::start().await);
    let tenants = Tenants::of(&rig);
    hook.create("a").await;
    tenants.create("0").await;
    rig.say(&["migrate", &tenants.flag("0")]);
    let rows = (0..8)
        .map(|key| format!("('a', '{key}', 'T', 1, '1')"))
        .collect::<Vec<_>>()
        .join(",");
    tenants.sql("0", &format!("INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) VALUES {rows}; PRAGMA journal_mode = WAL")).await;
    let file = |number: u32| rig.files.path().join(tenants.name(&number.to_string()));
    for number in 1..400 {
        std::fs::copy(file(0), file(number)).unwrap();
    }
    let mut shell = std::process::Command::new("sh");
    shell.args([
        "-c",
        r#"ulimit -n 1024 && exec "$@""#,
        "sh",
        env!("CARGO_BIN_EXE_outbox"),
        "relay",
        "--to",
        &hook.url(),
        &tenants.flag("*"),
        "--until-empty",
        "--lease=1m",
    ]);
    let mut relay = Process::spawn(
        shell
            .env("DATABASE_URL", &rig.url)
            .env("NO_PROXY", "*")
            .env_remove("OUTBOX_MODE"),
    );
    relay.succeeds().await;
    assert!(!relay.log().contains("WARN"), "{}", relay.log());
    assert_eq!(hook.take("a").await.len(), 3200);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_relay_that_has_made_way_for_more_routes_serves_no_new_tenant() {
    let rig = Rig::sqlite().await;
    let tenants = Tenants::of(&rig);
    let all = tenants.flag("*");
    tenants.create("a").await;
    rig.say(&["migrate", &all]);
    let old = rig.relay("stdout", &[&all]);
    old.until_logged("partitions=64").await;
    let new = rig.relay("stdout", &[&all, "--to=stdout"]);
    old.until_logged("to be restarted with the routes").await;
    drop(new);
    tenants.create("later").await;
    rig.say(&["migrate", &tenants.flag("later")]);
    tenants.enqueue("later").await;
    let status = || rig.say(&["status", &tenants.flag("later")]);
    until("it stands by there too", async || {
        status().contains("to be restarted with the routes")
    })
    .await;
    assert!(status().contains("1 pending") && old.events().is_empty());
}
