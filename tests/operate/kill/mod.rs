//! The kill-test: writers, three relays and two consumers, while everything but the writers is killed and frozen, and
//! Kafka refuses requests. On Kafka and NATS with PostgreSQL, the consumers' tables are then restored under them, and their
//! group or durable is deleted.
//!
//! `OUTBOX_KILLS` sets the number of kills, and `OUTBOX_SEED` their order.

mod consumer;
mod setbacks;
mod writer;

use std::collections::BTreeMap;
use std::process::Command;
use std::time::{Duration, Instant};

use outbox_testbed::{Fault, MySql, Postgres, Proxy, Server, Vendor};
use tokio::sync::watch;

use crate::brokers::Broker;
use crate::brokers::kafka::Kafka;
use crate::brokers::nats::{NEW_SINGLE, Nats};
use crate::brokers::rabbitmq::RabbitMq;
use crate::brokers::sqs::Sqs;
use crate::rig::{Process, Rig, outbox, until};

macro_rules! kill_tests {
    ($($name:ident: $broker:ty, $database:ident, $mode:literal;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "needs a database and a broker: run `cargo xtask test`"]
        async fn $name() {
            // A consumer is this same test in another process.
            if let Ok(source) = std::env::var(consumer::SOURCE) {
                return consumer::run(&source).await;
            }
            let mut broker = <$broker>::start().await;
            broker.create("account").await;
            let (url, refuser, (server, source)) = (broker.url(), broker.refuser(), broker.node());
            run(concat!("kill::", stringify!($name)), $database(), &url, $mode, &source, (server, refuser)).await;
        }
    )*};
}

/// A server, and the URL of a database on it.
type Database = (Server, String);

fn postgres() -> Database {
    let cluster = Postgres::start(&[]);
    let url = cluster.create_database();
    (cluster.server, url)
}

fn mariadb() -> Database {
    let mariadb = MySql::start(Vendor::MariaDb, &[]);
    let url = mariadb.create_database();
    (mariadb.server, url)
}

fn mysql() -> Database {
    let mysql = MySql::start(Vendor::MySql, &[]);
    let url = mysql.create_database();
    (mysql.server, url)
}

/// A broker of one node.
trait Node {
    /// Its server, and a source that is quick to give up on an instance.
    fn node(&mut self) -> (&mut Server, String);

    /// The relays' proxy, if it is to refuse requests.
    fn refuser(&self) -> Option<Proxy> {
        None
    }
}

impl Node for Kafka {
    fn refuser(&self) -> Option<Proxy> {
        Some(self.proxies[0].clone())
    }

    fn node(&mut self) -> (&mut Server, String) {
        let node = &mut self.nodes[0];
        let options = "session.timeout.ms=1500&heartbeat.interval.ms=200&timeout_ms=3000";
        (
            &mut node.server,
            format!("kafka://127.0.0.1:{}?{options}", node.port),
        )
    }
}

impl<const SERVER: u8> Node for Nats<SERVER> {
    fn node(&mut self) -> (&mut Server, String) {
        let node = &mut self.nodes[0];
        (
            &mut node.server,
            format!("nats://127.0.0.1:{}?timeout_ms=1000", node.port),
        )
    }
}

impl Node for RabbitMq {
    fn node(&mut self) -> (&mut Server, String) {
        let node = &mut self.server;
        (
            &mut node.server,
            format!("amqp://127.0.0.1:{}?heartbeat=1&timeout_ms=3000", node.port),
        )
    }
}

impl Node for Sqs {
    fn node(&mut self) -> (&mut Server, String) {
        let source = format!(
            "sqs://account.fifo?endpoint={}&visibility_s=1&timeout_ms=3000",
            self.client.endpoint
        );
        self.faults
            .is_flaky
            .store(true, std::sync::atomic::Ordering::SeqCst);
        (&mut self.emulator.server, source)
    }
}

kill_tests! {
    kafka: Kafka, postgres, "poll";
    kafka_cdc: Kafka, postgres, "cdc";
    nats: Nats, postgres, "poll";
    nats_cdc: Nats<NEW_SINGLE>, postgres, "cdc";
    nats_mariadb: Nats, mariadb, "poll";
    kafka_mysql: Kafka, mysql, "poll";
    rabbitmq: RabbitMq, postgres, "poll";
    rabbitmq_cdc: RabbitMq, postgres, "cdc";
    sqs: Sqs, postgres, "poll";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    /// The three relays, and then the two consumers.
    Process(usize),
    Broker,
    Database,
}

struct Fleet<'a> {
    commands: Vec<Command>,
    processes: Vec<Process>,
    broker: &'a mut Server,
    database: &'a mut Server,
    frozen: BTreeMap<Victim, Instant>,
}

impl Fleet<'_> {
    fn signal(&self, victim: Victim, name: &str) {
        match victim {
            Victim::Process(index) => self.processes[index].signal(name),
            Victim::Broker => self.broker.signal(name),
            Victim::Database => self.database.signal(name),
        }
    }

    fn kill(&mut self, victim: Victim) {
        self.frozen.remove(&victim);
        let server = match victim {
            Victim::Process(index) => return self.signal(Victim::Process(index), "KILL"),
            Victim::Broker => &mut *self.broker,
            Victim::Database => &mut *self.database,
        };
        server.kill();
        server.start();
    }

    /// Thaws those whose time is up, and starts those that have ended.
    fn tend(&mut self) {
        let due: Vec<_> = self
            .frozen
            .extract_if(.., |_, until| *until <= Instant::now())
            .collect();
        due.into_iter()
            .for_each(|(victim, _)| self.signal(victim, "CONT"));
        for (process, command) in self.processes.iter_mut().zip(&mut self.commands) {
            if process.child.try_wait().unwrap().is_some() {
                assert!(
                    ["delivery/relay/src", "delivery/consumer/src"]
                        .iter()
                        .all(|path| !process.log().contains(path)),
                    "a process panicked"
                );
                *process = Process::spawn(command);
            }
        }
    }
}

/// Three relays, and then two consumers.
fn commands(test: &str, database: &str, to: &str, mode: &str, source: &str) -> Vec<Command> {
    let mut commands = Vec::from([(); 3].map(|()| outbox(database)));
    for relay in &mut commands {
        relay.args([
            "relay",
            "--to",
            to,
            "--mode",
            mode,
            "--lease",
            "1s",
            "--batch-size",
            "50",
        ]);
    }
    commands.extend([(); 2].map(|()| {
        let mut consumer = Command::new(std::env::current_exe().unwrap());
        consumer
            .args(["--exact", test, "--ignored", "--nocapture"])
            .env(consumer::SOURCE, source)
            .env("PGAPPNAME", "consumer")
            .env("DATABASE_URL", database);
        consumer
    }));
    commands
}

async fn run(
    test: &str,
    (mut database, url): Database,
    to: &str,
    mode: &str,
    source: &str,
    (broker, refuser): (&mut Server, Option<Proxy>),
) {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (wanted, seed) = (setting("OUTBOX_KILLS", 18), setting("OUTBOX_SEED", 1));
    let mut random = fastrand::Rng::with_seed(seed);
    let rig = Rig::on(url, tempfile::tempdir().unwrap()).await;
    rig.sql([writer::TABLES, consumer::TABLES].concat()).await;

    let mut commands = commands(test, &rig.url, to, mode, source);
    let processes = commands.iter_mut().map(Process::spawn).collect();
    let mut fleet = Fleet {
        commands,
        processes,
        broker,
        database: &mut database,
        frozen: BTreeMap::new(),
    };

    // RabbitMQ keeps nothing for a consumer before that has bound its queue.
    until("a consumer has started", async || {
        fleet.tend();
        fleet.processes[3].log().contains(consumer::STARTED)
    })
    .await;
    tokio::spawn(consumer::operate(rig.url.clone()));
    let backup = (!rig.is_mysql() && (source.starts_with("kafka") || source.starts_with("nats")))
        .then(|| tokio::spawn(setbacks::back_up(rig.url.clone())));

    let writing = watch::Sender::new(true);
    let writers: Vec<_> = (0..4)
        .map(|_| {
            tokio::spawn(writer::run(
                rig.url.clone(),
                random.fork(),
                writing.subscribe(),
            ))
        })
        .collect();
    let (mut kills, mut freezes, mut refusals) = (BTreeMap::<Victim, u64>::new(), 0, 0);
    while kills.values().sum::<u64>() < wanted {
        // Each round has every kind of fault, so that a short run has too.
        let victims = [0, 1, 2, 3, 4].map(Victim::Process).into_iter();
        let victims = victims.chain([Victim::Broker, Victim::Database]);
        let mut faults: Vec<_> = victims
            .flat_map(|victim| [(victim, true), (victim, false)])
            .collect();
        faults.extend((0..11).map(|index| (Victim::Process(index % 5), true)));
        random.shuffle(&mut faults);
        for (victim, kill) in faults {
            for _ in 0..random.u8(1..16) {
                tokio::time::sleep(Duration::from_millis(50)).await;
                fleet.tend();
            }
            // Only a Produce request holds a header's name.
            if let Some(proxy) = refuser.as_ref().filter(|proxy| proxy.has_spoilt("ce_id")) {
                proxy.spoil("ce_id", Fault::Refuse);
                refusals += 1;
            }
            // The emulator of SQS would lose its messages.
            if kill && (victim != Victim::Broker || !source.starts_with("sqs")) {
                fleet.kill(victim);
                *kills.entry(victim).or_default() += 1;
            } else {
                fleet.signal(victim, "STOP");
                fleet.frozen.insert(
                    victim,
                    Instant::now() + Duration::from_millis(random.u64(300..3500)),
                );
                freezes += 1;
            }
        }
    }
    assert!(refuser.is_none() || refusals > 2, "no request was refused");
    if let Some(backup) = backup {
        until("there is a backup, and nothing is frozen", async || {
            fleet.tend();
            fleet.frozen.is_empty() && backup.is_finished()
        })
        .await;
        setbacks::restore(&rig.url).await;
        until("the consumers go on", async || {
            fleet.tend();
            rig.count("effects").await > rig.count("old_effects").await
        })
        .await;
        [3, 4]
            .map(Victim::Process)
            .into_iter()
            .for_each(|victim| fleet.kill(victim));
        setbacks::forget(source).await;
    }
    writing.send_replace(false);
    let calm = async || {
        fleet.tend();
        fleet.frozen.is_empty() && writers.iter().all(tokio::task::JoinHandle::is_finished)
    };
    until("the writers have stopped", calm).await;

    until_all_have_had_their_effect(&rig, &mut fleet, seed).await;
    check(
        &rig,
        &format!(
            "{test}, seed {seed}: {} kills, {freezes} freezes and {refusals} refusals",
            kills.values().sum::<u64>()
        ),
    )
    .await;
}

async fn until_all_have_had_their_effect(rig: &Rig, fleet: &mut Fleet<'_>, seed: u64) {
    let mut left = i64::MAX;
    while left > 0 {
        let progress = async || {
            // Counting without a break would take the processor from the consumer.
            tokio::time::sleep(Duration::from_millis(200)).await;
            fleet.tend();
            let before = left;
            left = rig.count("outbox").await
                + rig
                    .count("truth t WHERE NOT EXISTS (SELECT 1 FROM effects WHERE id = t.id)")
                    .await;
            left < before
        };
        until(
            &format!("more events have had their effect (seed {seed}), so some are lost"),
            progress,
        )
        .await;
    }
}

async fn check(rig: &Rig, run: &str) {
    let (events, duplicates) = (rig.count("truth").await, rig.count("duplicates").await);
    let failures = rig.count("failures").await;
    println!("{run}, {events} events, {duplicates} duplicates dropped, {failures} failures");
    assert!(
        events > 100 && duplicates > 0 && failures > 0,
        "the run was too quiet to prove anything"
    );
    let faults = [
        (
            "lost",
            "truth t WHERE NOT EXISTS (SELECT 1 FROM effects WHERE id = t.id)",
        ),
        (
            "invented or altered",
            "(SELECT id, account, token FROM effects EXCEPT SELECT id, account, token FROM truth) AS e",
        ),
        (
            "with several effects",
            "(SELECT 1 FROM effects GROUP BY id HAVING count(*) > 1) AS e",
        ),
        (
            "out of order",
            "(SELECT n, row_number() OVER (PARTITION BY t.account ORDER BY arrival) AS place \
              FROM effects JOIN truth t USING (id)) AS e WHERE n <> place",
        ),
        ("parked", "outbox_parked"),
        ("left in the inbox", "outbox_inbox_parked"),
    ];
    for (fault, from) in faults {
        assert_eq!(rig.count(from).await, 0, "events {fault} in {run}");
    }
}
