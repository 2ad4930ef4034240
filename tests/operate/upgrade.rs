//! A fleet that is upgraded one process at a time, and rolled back. The older side is the released commit's own code.

use std::collections::{BTreeMap, HashSet};
use std::process::Command;

use outbox_testbed::{Download, Postgres, run};
use sqlx::AnyPool;

use crate::brokers::Broker;
use crate::brokers::webhook::Webhook;
use crate::rig::{Process, Rig, outbox, until};

const AGGREGATE: &str = "entitlement";
/// Event `n` has the key `n % KEYS`, and each write has one event of each key.
const KEYS: u32 = 20;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL and the released programs: run `cargo xtask test`"]
async fn on_postgres_the_released_programs_work_beside_todays() {
    upgrade(Database::Postgres).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the released programs: run `cargo xtask test`"]
async fn on_sqlite_the_released_programs_work_beside_todays() {
    upgrade(Database::Sqlite).await;
}

async fn upgrade(database: Database) {
    let mut fleet = Fleet::released(database).await;
    let mut released = fleet.relay(Build::Released);
    assert_eq!(fleet.deliver_more().await, [Build::Released].into());

    // Today's migration runs under load, and does all that it prints.
    let mut migration = Process::spawn(outbox(&fleet.rig.url).arg("migrate"));
    until("the migration ends", async || {
        fleet.write();
        migration.child.try_wait().unwrap().is_some()
    })
    .await;
    migration.succeeds().await;
    let by_hand = database.empty().await;
    by_hand.sql(by_hand.say(&["migrate", "--print"])).await;
    assert_eq!(
        database.definitions(&fleet.rig).await,
        database.definitions(&by_hand).await
    );

    // The released relay goes on, and so does the released `migrate`.
    fleet.until_renewed(&mut released).await;
    run(Build::Released.outbox(&fleet.rig.url).arg("migrate"));
    assert_eq!(fleet.deliver_more().await, [Build::Released].into());

    // Today's build takes over what the released one has parked, and what waits behind that.
    fleet.webhook.answer(422);
    fleet.write();
    fleet.write();
    fleet
        .rig
        .until_rows("outbox_parked", (2 * KEYS).into())
        .await;
    stop(released).await;
    fleet.webhook.answer(200);
    fleet.write();
    let today = fleet.relay(Build::Today);
    assert!(
        fleet
            .rig
            .say(&["dead", "retry", "--all"])
            .contains(&format!("{KEYS} events"))
    );
    assert_eq!(fleet.deliver_more().await, [Build::Today].into());

    // The released relay joins it. On SQLite only one publishes.
    let _released = fleet.relay(Build::Released);
    fleet.rig.until_rows("outbox_relays", 2).await;
    if database == Database::Postgres {
        fleet
            .rig
            .until_rows("outbox_relays WHERE bit_count(partitions::bit(64)) = 32", 2)
            .await;
    }
    assert_eq!(
        fleet.deliver_more().await.len(),
        if database == Database::Postgres { 2 } else { 1 }
    );

    // The upgrade is rolled back.
    stop(today).await;
    assert_eq!(fleet.deliver_more().await, [Build::Released].into());
}

async fn stop(mut relay: Process) {
    relay.signal("TERM");
    relay.succeeds().await;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Build {
    Released,
    Today,
}

impl Build {
    fn outbox(self, database: &str) -> Command {
        if self == Self::Today {
            outbox(database)
        } else {
            released("outbox", database)
        }
    }
}

fn released(program: &str, database: &str) -> Command {
    let mut command = Command::new(Download::ReleasedPrograms.folder().join(program));
    command
        .env("DATABASE_URL", database)
        .env("NO_PROXY", "*")
        .env_remove("OUTBOX_MODE");
    command
}

#[derive(Clone, Copy, PartialEq)]
enum Database {
    Postgres,
    Sqlite,
}

impl Database {
    async fn empty(self) -> Rig {
        sqlx::any::install_default_drivers();
        let files = tempfile::tempdir().unwrap();
        let url = match self {
            Self::Postgres => Postgres::shared().create_database(),
            Self::Sqlite => format!("sqlite://{}/test.db?mode=rwc", files.path().display()),
        };
        let rig = Rig {
            pool: AnyPool::connect(&url).await.unwrap(),
            url,
            files,
        };
        if self == Self::Sqlite {
            rig.sql("PRAGMA journal_mode = WAL").await;
        }
        rig
    }

    /// Its tables, indexes, triggers and the like, as SQL.
    async fn definitions(self, rig: &Rig) -> Vec<String> {
        if self == Self::Sqlite {
            let all = sqlx::query_scalar(
                "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY name",
            );
            return all.fetch_all(&rig.pool).await.unwrap();
        }
        let dump = run(Postgres::shared()
            .client("pg_dump")
            .args(["--schema-only", &rig.url]));
        // Commands for psql hold a random key.
        dump.lines()
            .filter(|line| !line.starts_with('\\'))
            .map(str::to_owned)
            .collect()
    }
}

struct Fleet {
    rig: Rig,
    webhook: Webhook,
    written: u32,
}

impl Fleet {
    async fn released(database: Database) -> Self {
        let (rig, mut webhook) = (database.empty().await, Webhook::start().await);
        run(Build::Released.outbox(&rig.url).arg("migrate"));
        webhook.create(AGGREGATE).await;
        Self {
            rig,
            webhook,
            written: 0,
        }
    }

    fn relay(&self, build: Build) -> Process {
        let mut relay = build.outbox(&self.rig.url);
        relay.args([
            "relay",
            "--to",
            &self.webhook.url(),
            "--option",
            &format!("header.build={build:?}"),
        ]);
        Process::spawn(&mut relay)
    }

    /// Runs the released library's `migrate` and `enqueue`, as a service does that starts.
    fn write(&mut self) {
        let events = (0..KEYS).map(|key| format!("{key}={}", self.written + key));
        run(released("enqueue", &self.rig.url).args(events));
        self.written += KEYS;
    }

    /// Writes, and checks that all so far has arrived in order. Gives the builds that sent this last write.
    async fn deliver_more(&mut self) -> HashSet<Build> {
        self.write();
        self.rig.until_rows("outbox", 0).await;
        let (mut ids, mut keys, mut builds) = (
            HashSet::new(),
            BTreeMap::<u32, Vec<u32>>::new(),
            HashSet::new(),
        );
        for delivery in self
            .webhook
            .take(AGGREGATE)
            .await
            .iter()
            .filter(|one| ids.insert(one.envelope().id()))
        {
            let payload: BTreeMap<String, String> = serde_json::from_slice(&delivery.body).unwrap();
            let number = payload["feature"].parse().unwrap();
            keys.entry(delivery.envelope().key().parse().unwrap())
                .or_default()
                .push(number);
            if number >= self.written - KEYS {
                builds.insert(if delivery.headers["build"] == b"Today" {
                    Build::Today
                } else {
                    Build::Released
                });
            }
        }
        let of_key = |key| (key, (key..self.written).step_by(KEYS as usize).collect());
        assert_eq!(keys, (0..KEYS).map(of_key).collect());
        builds
    }

    /// A relay reads the tables' version as it renews its lease. One that stops there gives the lease up.
    async fn until_renewed(&self, relay: &mut Process) {
        let mut renewals = HashSet::new();
        until("the relay has renewed its lease twice", async || {
            assert!(
                relay.child.try_wait().unwrap().is_none(),
                "the released relay has stopped"
            );
            let times = sqlx::query_scalar::<_, String>(
                "SELECT CAST(renewed_at AS text) FROM outbox_relays",
            );
            renewals.extend(times.fetch_all(&self.rig.pool).await.unwrap());
            renewals.len() > 2
        })
        .await;
    }
}
