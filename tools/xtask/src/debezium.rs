//! Runs the shipped connector configurations in Debezium's embedded engine, and reads the messages with our envelope.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::{Duration, UNIX_EPOCH};

use outbox_runtime::{Dialect, Envelope};
use outbox_testbed::{Debezium, MySql, Postgres, Vendor, run, wait_until};

const PAYLOAD: &str = r#"{"b": 1.50, "a":"\u0000é🦀", "c":18446744073709551615}"#;

pub fn test() {
    on_postgres();
    on_mysql();
}

fn on_postgres() {
    let cluster = Postgres::start(&[]);
    let url = cluster.create_database();
    let sql = |sql: &str| {
        run(cluster
            .client("psql")
            .args([&url, "-At", "-v", "ON_ERROR_STOP=1", "-c", sql]))
    };
    let insert = |number| sql(&insert(number, PAYLOAD, "Z"));
    Dialect::Postgres
        .migrations()
        .iter()
        .for_each(|migration| drop(sql(migration.sql())));
    insert(1);
    let mut engine = Debezium::start(&cluster, &url, &[]);
    // The first event comes from the snapshot, and the others from the WAL, with the manual's clean-up between them.
    for number in 1..=3 {
        assert_next(&mut engine, number);
        sql(&block(include_str!("../../../docs/relay.md"), "WITH gone").replace("3 days", "0 days"));
        assert_eq!(
            sql("SELECT (SELECT count(*) FROM outbox) + (SELECT count(*) FROM outbox_queue)"),
            "0\n"
        );
        insert(number + 1);
    }
    println!("On PostgreSQL, Debezium's messages read as the events that were inserted.");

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

fn on_mysql() {
    const MANUAL: &str = include_str!("../../../docs/mysql.md");
    let server = MySql::start(Vendor::MySql, &["--default-time-zone=+05:30"]);
    let sql = |sql: &str| server.execute(&format!("USE shop;\n{sql}"));
    let insert = |number| insert(number, &PAYLOAD.replace('\\', r"\\"), "");
    let migrate = || {
        let migrations = Dialect::MySql.migrations().iter();
        migrations.for_each(|migration| drop(sql(migration.sql())));
    };
    server.execute("CREATE DATABASE shop; CREATE USER debezium IDENTIFIED BY 'secret'");
    migrate();
    sql(block(MANUAL, "TO debezium"));
    sql(&insert(1));
    let mut engine = Debezium::start_on_mysql(&server, "secret");
    assert_next(&mut engine, 1);
    // The connector parses each statement of the binlog, and stops at one that it cannot read.
    migrate();
    for number in 2..=3 {
        sql(&block(MANUAL, "DELETE FROM outbox").replace("3 DAY", "0 DAY"));
        assert_eq!(sql("SELECT count(*) FROM outbox"), "0\n");
        sql(&format!("BEGIN; {}; ROLLBACK", insert(99)));
        sql(&insert(number));
        assert_next(&mut engine, number);
    }
    println!("On MySQL, Debezium's messages read as the events that were inserted.");

    let mut slow = server.client();
    slow.args(["--unbuffered", "shop"]);
    let slow = slow.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut slow = slow.spawn().unwrap();
    let mut input = slow.stdin.take().unwrap();
    writeln!(input, "BEGIN; {}; SELECT 'inserted';", insert(5)).unwrap();
    let answer = BufReader::new(slow.stdout.take().unwrap()).lines().next();
    assert_eq!(answer.unwrap().unwrap(), "inserted");
    sql(&insert(4));
    writeln!(input, "COMMIT;").unwrap();
    drop(input);
    assert!(slow.wait().unwrap().success());
    assert_eq!(sql("SELECT version FROM outbox ORDER BY seq"), "3\n5\n4\n");
    assert_next(&mut engine, 4);
    assert_next(&mut engine, 5);
    println!("They come in commit order where that is not the order of the inserts.");
}

/// The statement for an event whose id and version are `number`.
fn insert(number: u32, payload: &str, zone: &str) -> String {
    format!(
        "INSERT INTO outbox (id, aggregatetype, aggregateid, type, version, payload, occurred_at) VALUES \
         ('{}', 'order', 'é 42', 'OrderPlaced', {number}, '{payload}', '1970-01-01 00:00:01.000002{zone}')",
        id(number)
    )
}

fn id(number: u32) -> String {
    format!("00000000-0000-0000-0000-{number:012x}")
}

/// The page's block of SQL that has this text.
fn block(page: &'static str, text: &str) -> &'static str {
    let blocks = page.split("```sql").skip(1);
    let mut blocks = blocks.filter_map(|block| block.split("```").next());
    blocks.find(|block| block.contains(text)).unwrap()
}

fn assert_next(engine: &mut Debezium, number: u32) {
    let hex = |text: &str| -> Vec<u8> {
        (0..text.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
            .collect()
    };
    let line = engine.line("outbox.event.");
    let words: Vec<_> = line.split(' ').collect();
    let (key, body) = (hex(words[1]), hex(words[2]));
    let headers = words[3..]
        .iter()
        .filter_map(|word| word.split_once('='))
        .map(|(name, value)| (name, hex(value)));
    let envelope = Envelope::from_headers(headers, &body).unwrap();
    assert_eq!(
        (words[0], envelope.aggregate()),
        ("outbox.event.order", "order")
    );
    assert_eq!(
        (key.as_slice(), envelope.key()),
        ("é 42".as_bytes(), "é 42")
    );
    assert_eq!(
        (
            envelope.event_type(),
            envelope.version(),
            envelope.payload()
        ),
        ("OrderPlaced", number, PAYLOAD.as_bytes())
    );
    assert_eq!(envelope.id(), id(number).parse().unwrap());
    assert_eq!(
        envelope.time(),
        UNIX_EPOCH + Duration::from_micros(1_000_002)
    );
}
