//! Draining a backlog, deletes included.

use outbox_testbed::Debezium;

use crate::report::Figure;
use crate::rig::{Database, cluster, peak_memory, quantile, rounds};
use crate::servers::Broker;

pub const EVENTS: u32 = 300_000;

async fn rate(database: &Database, events: u32, key: &str, mode: &str) -> f64 {
    database.fill(events, key).await;
    f64::from(events) / database.drain("stdout", mode).await.0
}

pub async fn fresh_rate(database: &Database, key: &str, mode: &str) -> f64 {
    let rate = rate(database, EVENTS, key, mode).await;
    database.reset().await;
    rate
}

async fn cdc_rate(database: &Database) -> f64 {
    let outbox = outbox_relay::Outbox::from(database.pool.clone());
    let rate = fresh_rate(database, "n", "cdc").await;
    while outbox.remove_cdc().await.is_err() {}
    rate
}

/// Gives its rate, and its peak memory in MB.
async fn debezium(kafka: Option<&str>) -> (f64, f64) {
    let database = Database::migrated().await;
    let count = EVENTS.to_string();
    let timed = Vec::from_iter([count.as_str()].into_iter().chain(kafka));
    let mut engine = Debezium::start(cluster(), &database.url, &timed);
    let slots = "pg_replication_slots WHERE slot_name = 'debezium'";
    let until_rows = async |from: &str, rows| {
        while database.count(from).await != rows {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    until_rows("pg_stat_replication WHERE state = 'streaming'", 1).await;
    database.fill(EVENTS, "n").await;
    let seconds: f64 = engine.line("seconds ")[8..].parse().unwrap();
    let memory = peak_memory(engine.id()) / 1000.0;
    drop(engine);
    until_rows(&format!("{slots} AND active"), 0).await;
    database
        .sql(format!(
            "SELECT pg_drop_replication_slot(slot_name) FROM {slots}"
        ))
        .await;
    database.reset().await;
    (f64::from(EVENTS) / seconds, memory)
}

async fn to_kafka(database: &Database) -> [Figure; 2] {
    let (kafka, mut memories) = (Broker::kafka().await, [Vec::new(), Vec::new()]);
    let measure = async |side: usize| {
        let (rate, memory) = if side == 0 {
            database.fill(EVENTS, "n").await;
            let (seconds, memory) = database.drain(&kafka.url, "poll").await;
            database.reset().await;
            (f64::from(EVENTS) / seconds, memory)
        } else {
            debezium(Some(kafka.host())).await
        };
        memories[side].push(memory);
        rate
    };
    let [ours, theirs] = rounds(3, measure).await;
    let [our_memory, their_memory] = memories.map(|memory| quantile(memory, 0.5));
    [
        Figure::ratio(
            "Draining 300,000 to Kafka, against Debezium",
            ours,
            theirs,
            4.0,
        ),
        Figure::at_most(
            "Peak memory for that, as a share of Debezium's",
            100.0 * our_memory / their_memory,
            "%",
            10.0,
        ),
    ]
}

pub async fn against_debezium() -> Vec<Figure> {
    let database = Database::migrated().await;
    let measure = async |side| match side {
        0 => fresh_rate(&database, "n", "poll").await,
        1 => cdc_rate(&database).await,
        2 => fresh_rate(&database, "0", "poll").await,
        _ => debezium(None).await.0,
    };
    let [poll, cdc, hot, debezium] = rounds(3, measure).await;
    let [to_kafka, memory] = to_kafka(&database).await;
    vec![
        Figure::ratio(
            "Draining 300,000 by polling, against Debezium",
            poll,
            debezium,
            7.0,
        ),
        Figure::ratio(
            "Draining 300,000 in CDC mode, against Debezium",
            cdc,
            debezium,
            3.0,
        ),
        to_kafka,
        memory,
        Figure::rate("One key, to stdout", hot),
    ]
}

pub async fn under_strain() -> Vec<Figure> {
    let (fresh, bloated, parked) = (
        Database::migrated().await,
        Database::migrated().await,
        Database::migrated().await,
    );
    let mut report = bloated
        .pool
        .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ")
        .await
        .unwrap();
    sqlx::query("SELECT count(*) FROM outbox")
        .execute(&mut *report)
        .await
        .unwrap();
    rate(&bloated, 1_000_000, "n", "poll").await;
    // No broker could carry a header without a name.
    parked.sql(r#"INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload, headers) VALUES ('order', '-1', 'Placed', 1, '1', '{"":""}')"#).await;
    rate(&parked, 200_000, "-1", "poll").await;
    assert_eq!(parked.count("outbox_parked").await, 200_001);
    let measure = async |side| match side {
        0 => fresh_rate(&fresh, "n", "poll").await,
        1 => rate(&bloated, EVENTS, "n", "poll").await,
        _ => rate(&parked, EVENTS, "n", "poll").await,
    };
    let [usual, behind_snapshot, behind_parked] = rounds(3, measure).await;
    drop(report);
    bloated.reset().await;
    parked.reset().await;

    fresh.fill(3_000_000, "n").await;
    let (seconds, memory) = fresh.drain("stdout", "poll").await;
    fresh.reset().await;
    vec![
        Figure::ratio(
            "Behind an old snapshot with a million dead rows, against a fresh table",
            behind_snapshot,
            usual,
            0.85,
        ),
        Figure::ratio(
            "Beside a parked key with 200,000 waiting, against a fresh table",
            behind_parked,
            usual,
            0.8,
        ),
        Figure::ratio(
            "A backlog of 3 million, once, against one of 300,000",
            3e6 / seconds,
            usual,
            0.9,
        ),
        Figure::at_most("Peak memory for that backlog", memory, " MB", 96.0),
    ]
}
