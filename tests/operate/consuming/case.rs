//! One case's database, place on the broker and instances.

use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::instance::{Report, SETUP, Setup};
use super::site::{Record, Site};
use crate::rig::{Process, Rig, until};

pub struct Case<'a, S> {
    pub site: &'a S,
    pub place: &'static str,
    pub rig: Rig,
    /// For the instances that are started from now on.
    pub setup: Setup,
    /// The test that an instance runs as.
    test: &'static str,
}

impl<'a, S: Site> Case<'a, S> {
    pub async fn new(site: &'a S, test: &'static str, place: &'static str, rig: Rig) -> Self {
        let serial = if rig.url.starts_with("sqlite") {
            "integer"
        } else {
            "bigserial"
        };
        rig.sql(format!(
            "CREATE TABLE effects (arrival {serial} PRIMARY KEY, key text, n integer)"
        ))
        .await;
        site.create(place).await;
        let setup = Setup {
            database: rig.url.clone(),
            source: site.url(place),
            folder: rig.files.path().to_owned(),
            knows_v2: false,
            timeout: Duration::from_secs(100),
            grace: Duration::from_secs(100),
            max_parked: 1000,
        };
        Self {
            site,
            place,
            rig,
            setup,
            test,
        }
    }

    pub fn spawn(&self) -> Process {
        Process::spawn(
            Command::new(std::env::current_exe().unwrap())
                .args(["--exact", self.test, "--ignored", "--nocapture"])
                .env(SETUP, serde_json::to_string(&self.setup).unwrap()),
        )
    }

    pub async fn start(&self) -> Process {
        let mut instance = self.spawn();
        until("the instance has started", async || {
            assert!(instance.child.try_wait().unwrap().is_none(), "it has ended");
            instance.log().contains("the consumer has started")
        })
        .await;
        instance
    }

    /// A consumer stores its first hundred events before it handles them, which would keep order whatever its reader
    /// does. So this goes past them.
    pub async fn warm_up(&self) {
        self.publish("warm", 1..=110).await;
        self.expect("warm", 110).await;
    }

    /// Starts two instances, of which the first is inside the handler of event 1 of the key `a`.
    pub async fn two_with_one_holding(&self) -> (Process, Process) {
        let (first, second) = tokio::join!(self.start(), self.start());
        if self.setup.source.starts_with("kafka") {
            self.site.until_readers(self.place, 2).await;
        }
        self.warm_up().await;
        if self.hold("a", 1).await == first.child.id() {
            (first, second)
        } else {
            (second, first)
        }
    }

    /// Publishes an event, and gives the process whose handler stays in it.
    pub async fn hold(&self, key: &str, n: i32) -> u32 {
        self.order("hold", key, n);
        self.publish(key, n..=n).await;
        until("a handler holds the event", async || {
            !self.holders(key, n).is_empty()
        })
        .await;
        self.holders(key, n)[0]
    }

    pub fn holders(&self, key: &str, n: i32) -> Vec<u32> {
        let holders = fs::read_to_string(self.file("holders", key, n)).unwrap_or_default();
        holders.lines().map(|id| id.parse().unwrap()).collect()
    }

    /// Tells the handler to `hold`, `fail` or `crash`.
    pub fn order(&self, order: &str, key: &str, n: i32) {
        fs::write(self.file(order, key, n), "").unwrap();
    }

    pub fn revoke(&self, order: &str, key: &str, n: i32) {
        fs::remove_file(self.file(order, key, n)).unwrap();
    }

    pub async fn publish(&self, key: &str, numbers: RangeInclusive<i32>) {
        let records: Vec<_> = numbers.map(|n| Record::noted(key, n)).collect();
        self.site.publish(self.place, &records).await;
    }

    pub async fn retry(&self) {
        let due =
            "state = 'waiting', attempts = 0, crashes = 0, due_at = '2000-01-01T00:00:00.000Z'";
        self.rig
            .sql(format!(
                "UPDATE outbox_inbox_parked SET {due} WHERE state = 'parked'"
            ))
            .await;
    }

    pub async fn until_stored(&self, state: &str, events: i64) {
        self.rig
            .until_rows(
                &format!("outbox_inbox_parked WHERE state = '{state}'"),
                events,
            )
            .await;
    }

    /// Waits until a key's effects are 1 to `last`, once each and in order.
    pub async fn expect(&self, key: &str, last: i32) {
        let wanted: Vec<_> = (1..=last).collect();
        until(
            &format!("{key} has {last} effects in {}", self.place),
            async || {
                let query =
                    sqlx::query_scalar("SELECT n FROM effects WHERE key = $1 ORDER BY arrival");
                let found: Vec<i32> = query.bind(key).fetch_all(&self.rig.pool).await.unwrap();
                assert!(
                    wanted.starts_with(&found),
                    "the effects of {key} in {} are {found:?}",
                    self.place
                );
                found == wanted
            },
        )
        .await;
    }

    /// Stops the instances, and sees that all is acknowledged and that nothing has had a second effect.
    pub async fn finish(&self, instances: impl IntoIterator<Item = Process>) {
        let mut instances = Vec::from_iter(instances);
        self.until_acknowledged().await;
        for instance in &mut instances {
            instance.signal("TERM");
            instance.succeeds().await;
        }
        self.site.until_readers(self.place, 0).await;
        self.until_acknowledged().await;
        let repeated = "(SELECT 1 FROM effects GROUP BY key, n HAVING count(*) > 1) AS repeated";
        assert_eq!(self.rig.count(repeated).await, 0);
    }

    pub async fn until_acknowledged(&self) {
        until(
            &format!("all is acknowledged in {}", self.place),
            async || {
                tokio::time::sleep(Duration::from_millis(200)).await;
                self.site.is_acknowledged(self.place).await
            },
        )
        .await;
    }

    fn file(&self, order: &str, key: &str, n: i32) -> PathBuf {
        self.setup.folder.join(format!("{order} {key} {n}"))
    }
}

pub fn report(instance: &Process) -> Report {
    let output = instance.output();
    let mut reports = output
        .lines()
        .filter_map(|line| serde_json::from_str(line).ok());
    reports.next_back().unwrap_or_default()
}
