//! Draining a backlog from MySQL and MariaDB, against PostgreSQL.

use outbox_relay::Outbox;
use outbox_testbed::{MySql, Vendor};

use crate::report::Figure;
use crate::rig::{Database, drain, payload, rounds};

const EVENTS: u32 = 100_000;

pub async fn run() -> Vec<Figure> {
    let postgres = Database::migrated().await;
    let buffers = "--innodb-buffer-pool-size=1G";
    let servers = [
        MySql::start(Vendor::MySql, &[buffers, "--innodb-redo-log-capacity=2G"]),
        MySql::start(Vendor::MariaDb, &[buffers, "--innodb-log-file-size=2G"]),
    ];
    let measure = async |side: usize| {
        let seconds = match servers.get(side) {
            Some(server) => seconds(server).await,
            None => {
                postgres.fill(EVENTS, "n").await;
                let (seconds, _) = postgres.drain("stdout", "poll").await;
                postgres.reset().await;
                seconds
            }
        };
        f64::from(EVENTS) / seconds
    };
    let [mysql, mariadb, postgres] = rounds(5, measure).await;
    vec![
        Figure::ratio("Draining MySQL, against PostgreSQL", mysql, postgres, 0.5),
        Figure::ratio(
            "Draining MariaDB, against PostgreSQL",
            mariadb,
            postgres,
            0.5,
        ),
    ]
}

async fn seconds(server: &MySql) -> f64 {
    let url = server.create_database();
    let name = url.rsplit('/').next().unwrap();
    Outbox::connect(&url)
        .await
        .unwrap()
        .migrate()
        .await
        .unwrap();
    server.execute(&format!(
        "INSERT INTO {name}.outbox (aggregatetype, aggregateid, type, version, payload) \
         WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 999) \
         SELECT 'order', high.n * 1000 + low.n, 'Placed', 1, '{}' FROM numbers high, numbers low WHERE high.n < {}",
        payload(),
        EVENTS / 1000
    ));
    let (seconds, _) = drain(&url, "stdout", "poll").await;
    let left = server.execute(&format!(
        "SELECT count(*) FROM {name}.outbox; DROP DATABASE {name}"
    ));
    assert_eq!(left.trim(), "0");
    seconds
}
