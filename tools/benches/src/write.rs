//! The smallest business transaction: one row and one event, from 16 writers.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use outbox_runtime::OutboxEvent;

use crate::rate::rate;
use crate::report::Figure;
use crate::rig::{Database, Placed, payload, placed, rounds};

const ORDERS: &str = "CREATE TABLE orders (id bigserial PRIMARY KEY, cents bigint);";
const ORDER: &str = "INSERT INTO orders (cents) VALUES (4200)";
const BY_HAND: &str = "CREATE TABLE plain (seq bigserial PRIMARY KEY, id uuid DEFAULT gen_random_uuid(), aggregatetype text, \
                       aggregateid text, type text, payload json, occurred_at timestamptz DEFAULT now())";

/// Each call is a round in that peer's own process.
fn outbox_postgres(url: &str) -> impl FnMut() -> f64 {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "run",
        "--release",
        "--package",
        "write-outbox-postgres",
        "--",
        url,
        ORDER,
        &payload(),
    ]);
    let mut peer = cargo
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut rates = BufReader::new(peer.stdout.take().unwrap()).lines();
    let mut round = move || {
        writeln!(peer.stdin.as_ref().unwrap()).unwrap();
        rates.next().unwrap().unwrap().parse().unwrap()
    };
    // Waits for its build.
    round();
    round
}

pub async fn run() -> Vec<Figure> {
    let (ours, first, second) = (
        Database::migrated().await,
        Database::empty().await,
        Database::empty().await,
    );
    ours.sql([ORDERS, BY_HAND].concat()).await;
    first.sql(ORDERS).await;
    second.sql(ORDERS).await;
    first
        .install(
            "obix",
            &[
                "migrations/20250904065521_job_setup.sql",
                "migrations/20251204130225_obix_setup.sql",
            ],
        )
        .await;
    second
        .install("outbox-postgres", &["migrations/20260213152819_init.sql"])
        .await;
    let first_pool = first.older_pool().await;
    let obix =
        obix::out::Outbox::<Placed>::init(&first_pool, obix::MailboxConfig::builder().build())
            .await
            .unwrap();
    let mut other = outbox_postgres(&second.url);

    let event = || placed(uuid::Uuid::now_v7());
    let write = async |side| match side {
        0 | 1 => {
            let (mut tx, event) = (ours.pool.begin().await.unwrap(), event());
            sqlx::query(ORDER).execute(&mut *tx).await.unwrap();
            if side == 0 {
                event.enqueue(&mut tx).await.unwrap();
            } else {
                let insert = "INSERT INTO plain (aggregatetype, aggregateid, type, payload) VALUES ('order', $1, 'Placed', $2::json)";
                sqlx::query(insert)
                    .bind(&event.order_id)
                    .bind(serde_json::to_string(&event).unwrap())
                    .execute(&mut *tx)
                    .await
                    .unwrap();
            }
            tx.commit().await.unwrap();
        }
        _ => {
            let mut op = obix.begin_op().await.unwrap();
            sqlx08::query(ORDER)
                .execute(&mut **op.tx_mut())
                .await
                .unwrap();
            obix.publish_persisted_in_op(&mut op, event())
                .await
                .unwrap();
            op.commit().await.unwrap();
        }
    };
    let measure = async |side| {
        if side == 3 {
            other()
        } else {
            rate(16, || write(side)).await
        }
    };
    let [ours, by_hand, obix, other] = rounds(9, measure).await;
    vec![
        Figure::ratio(
            "`enqueue`, against a hand-written insert",
            ours,
            by_hand,
            0.88,
        ),
        Figure::ratio(
            "`enqueue`, against obix in its own transaction type",
            ours,
            obix,
            1.0,
        ),
        Figure::ratio("`enqueue`, against outbox-postgres", ours, other, 1.0),
    ]
}
