//! What the release with migration 6 has stored is handled after the upgrade.

use outbox_consumer::{Envelope, Outcome};
use outbox_runtime::{Connection, Dialect};
use sqlx::{AssertSqlSafe, Executor};

use crate::databases::on_all;
use crate::rig::{deliver, rig};

const ROWS: &str = include_str!("../fixtures/2/consumer.sql");

on_all! {
    async fn stored_events_and_claims_have_one_effect_each_in_order(pool) {
        let mut connection = pool.acquire().await.unwrap();
        let dialect = connection.driver().dialect();
        for migration in &dialect.migrations()[..6] {
            connection.execute(AssertSqlSafe(format!("BEGIN; {} COMMIT;", migration.sql()))).await.unwrap();
        }
        let rows = if dialect == Dialect::Postgres { ROWS.replace("X'", r"'\x") } else { ROWS.to_owned() };
        connection.execute(AssertSqlSafe(rows)).await.unwrap();
        drop(connection);
        let claims: Vec<String> = ROWS.lines().filter(|line| line.starts_with("INSERT INTO outbox_inbox ")).map(|line| line.split('\'').nth(3).unwrap().to_owned()).collect();
        assert_eq!(claims.len(), 6);

        let rig = rig!(pool);
        let consumer = rig.consumer();
        for id in &claims {
            let headers = [("ce_id", id.as_str()), ("ce_type", "Noted"), ("ce_dataversion", "1"), ("ce_partitionkey", "k"), ("ce_time", "2026-01-01T00:00:00Z")];
            let event = Envelope::from_headers(headers, br#"{"key":"k","n":0}"#).unwrap().into_owned();
            assert_eq!(deliver(&consumer, &event).await, Outcome::Duplicate);
        }
        assert_eq!(deliver(&consumer, &crate::rig::noted("a", 4)).await, Outcome::Waiting);
        rig.retry().await;
        rig.until_drained().await;
        assert_eq!([rig.effects("a").await, rig.effects("b").await, rig.effects("k").await], [vec![1, 2, 3, 4], vec![2, 3], vec![]]);
    }
}
