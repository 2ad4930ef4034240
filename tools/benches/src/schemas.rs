//! What `outbox relay --schemas` costs, on the shop's `OrderPlaced`.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::drain::EVENTS;
use crate::report::Figure;
use crate::rig::{Database, rounds};

const HERE: &str = env!("CARGO_MANIFEST_DIR");

pub async fn run() -> Vec<Figure> {
    let build = [
        "build",
        "--release",
        "--no-default-features",
        "--target-dir=target",
        "--manifest-path=../../delivery/cli/Cargo.toml",
    ];
    outbox_testbed::run(Command::new(env!("CARGO")).args(build).current_dir(HERE));
    let database = Database::migrated().await;
    let measure = async |side| {
        database.sql(format!(
            "INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload) \
             SELECT 'order', key, 'OrderPlaced', 1, json_build_object('order_id', key, 'total', 4200) \
             FROM (SELECT gen_random_uuid() AS key FROM generate_series(1, {EVENTS})) AS keys"
        )).await;
        let mut relay = Command::new(format!("{HERE}/target/release/outbox"));
        relay.args([
            "relay",
            "--until-empty",
            "--to=stdout",
            "--database-url",
            &database.url,
        ]);
        relay.args((side == 0).then(|| format!("--schemas={HERE}/../../schemas")));
        let started = Instant::now();
        assert!(
            relay
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status()
                .unwrap()
                .success()
        );
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(database.count("outbox").await, 0);
        database.reset().await;
        f64::from(EVENTS) / seconds
    };
    let [checked, plain] = rounds(3, measure).await;
    vec![Figure::ratio(
        "Draining with `--schemas`, against without",
        checked,
        plain,
        0.7,
    )]
}
