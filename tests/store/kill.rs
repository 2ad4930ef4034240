//! Projections equal a plain fold, however often their processes and the database are killed.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use outbox_runtime::migrate;
use outbox_store::Store;
use outbox_testbed::Postgres;
use sqlx::PgPool;

use crate::databases::{count, sql};
use crate::model::{Account, assert_folds, paid, totals};
use crate::projections::fill;

/// The workers are this same test in other processes.
const WORK_ON: &str = "OUTBOX_WORK_ON";

/// What a worker prints after its first append.
const APPENDED: &str = "has appended";

struct Worker(Child);

impl Worker {
    fn wait_for_an_append(&mut self) {
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        assert!(
            lines.any(|line| line.unwrap().ends_with(APPENDED)),
            "a worker has ended by itself"
        );
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Appends, follows, builds, and keeps an inline projection, all at once.
async fn work(url: &str) {
    let pool = PgPool::connect(url).await.unwrap();
    let store = Store::new(pool.clone())
        .with_inline(totals::<3, true, _>(&pool))
        .await
        .unwrap();
    let write = async {
        let mut has_appended = false;
        loop {
            let account = format!("a{}", fastrand::u8(..40));
            let outcome = store
                .execute(&account, |state: &Account| {
                    Ok::<_, ()>(vec![paid(&account, state.digest % 97), paid(&account, 1)])
                })
                .await;
            if outcome.is_ok() && !has_appended {
                has_appended = true;
                println!("{APPENDED}");
            }
        }
    };
    let projectors = [
        store.projector(totals::<1, false, _>(&pool)),
        store.projector(totals::<2, false, _>(&pool)).workers(4),
        store.projector(totals::<3, true, _>(&pool)).workers(2),
    ];
    let [first, second, third] = projectors
        .each_ref()
        .map(|projector| projector.run_until(std::future::pending()));
    tokio::join!(write, first, second, third);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn projections() {
    if let Ok(url) = std::env::var(WORK_ON) {
        return work(&url).await;
    }
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (kills, mut random) = (
        setting("OUTBOX_KILLS", 24),
        fastrand::Rng::with_seed(setting("OUTBOX_SEED", 1)),
    );
    let mut cluster = Postgres::start(&[]);
    let url = cluster.create_database();
    let pool = PgPool::connect(&url).await.unwrap();
    migrate(&pool).await.unwrap();
    let store = Store::new(pool.clone());
    fill(&store, 30, 100).await;

    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--exact", "kill::projections", "--ignored", "--nocapture"])
        .env(WORK_ON, &url)
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut workers = [(); 2].map(|()| Worker(command.spawn().unwrap()));
    for kill in 1..=kills {
        let worker = &mut workers[random.usize(..2)];
        *worker = Worker(command.spawn().unwrap());
        worker.wait_for_an_append();
        tokio::time::sleep(Duration::from_millis(random.u64(..500))).await;
        if kill % 8 == 0 {
            cluster.server.kill();
            cluster.server.start();
        }
        if kill % 12 == 6 {
            store.remove_projection("totals", 2).await.unwrap();
        }
    }
    drop(workers);
    // Waits for any append whose commit a worker had already sent.
    sql!(&pool, "BEGIN; LOCK outbox_events IN SHARE MODE; COMMIT").unwrap();
    store
        .projector(totals::<1, false, _>(&pool))
        .catch_up()
        .await
        .unwrap();
    store
        .projector(totals::<2, false, _>(&pool))
        .catch_up()
        .await
        .unwrap();
    store
        .projector(totals::<3, true, _>(&pool))
        .catch_up()
        .await
        .unwrap();
    println!("{kills} kills, {} events", count!(&pool, "outbox_events"));
    assert_folds!(&pool, "totals1");
    assert_folds!(&pool, "totals2");
    assert_folds!(&pool, "totals3");
}
