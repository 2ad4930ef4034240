//! Runs the shipped connector configuration in Debezium's embedded engine, and reads its messages with our envelope.

use outbox_runtime::{Dialect, Envelope};
use outbox_testbed::{Debezium, Postgres, run, wait_until};

const PAYLOAD: &str = r#"{"b": 1.50, "a":"\u0000é"}"#;

pub fn test() {
    let cluster = Postgres::start(&[]);
    let url = cluster.create_database();
    let sql = |sql: &str| {
        run(cluster
            .client("psql")
            .args([&url, "-At", "-v", "ON_ERROR_STOP=1", "-c", sql]))
    };
    let insert = |number: u32| {
        sql(&format!(
            "INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at) VALUES \
             ('{number:032x}', 'order', 'é 42', 'OrderPlaced', {number}, '{PAYLOAD}', '1970-01-01 00:00:01Z')"
        ))
    };
    Dialect::Postgres
        .migrations()
        .iter()
        .for_each(|migration| drop(sql(migration.sql())));
    insert(1);
    let mut engine = Debezium::start(&cluster, &url, None);
    let hex = |text: &str| -> Vec<u8> {
        (0..text.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
            .collect()
    };
    // The first event comes from the snapshot, and the others from the WAL, with the manual's clean-up between them.
    for number in 1..=3 {
        let line = engine.line("outbox.event.");
        let words: Vec<_> = line.split(' ').collect();
        let (key, body) = (hex(words[1]), hex(words[2]));
        let headers = words[3..]
            .iter()
            .filter_map(|word| word.split_once('='))
            .map(|(name, value)| (name, hex(value)));
        let envelope = Envelope::from_headers(headers, &body).unwrap();
        assert_eq!(
            (words[0], key.as_slice(), envelope.key()),
            ("outbox.event.order", "é 42".as_bytes(), "é 42")
        );
        assert_eq!(
            (
                envelope.event_type(),
                envelope.version(),
                envelope.payload()
            ),
            ("OrderPlaced", number, PAYLOAD.as_bytes())
        );
        assert_eq!(envelope.id(), format!("{number:032x}").parse().unwrap());
        assert_eq!(
            envelope
                .time()
                .duration_since(std::time::UNIX_EPOCH)
                .unwrap()
                .as_secs(),
            1
        );
        let clean_up = include_str!("../../docs/relay.md")
            .split("```sql")
            .find(|block| block.contains("WITH gone"));
        sql(&clean_up
            .unwrap()
            .split("```")
            .next()
            .unwrap()
            .replace("3 days", "0 days"));
        assert_eq!(
            sql("SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM outbox_queue)"),
            "0\n"
        );
        insert(number + 1);
    }
    println!("Debezium's messages read as the events that were inserted.");

    engine.line("outbox.event.");
    let elsewhere = "CREATE TABLE elsewhere AS SELECT generate_series(1, 300000)";
    run(cluster
        .client("psql")
        .args([&cluster.create_database(), "-c", elsewhere]));
    let end = sql("SELECT pg_current_wal_lsn()");
    let has_passed = format!(
        "SELECT confirmed_flush_lsn >= '{}' FROM pg_replication_slots",
        end.trim()
    );
    wait_until("the slot of an idle outbox has advanced", || {
        sql(&has_passed) == "t\n"
    });
    println!("Its slot advances while the outbox is idle.");
}
