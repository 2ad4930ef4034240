//! Any other driver binds a row's eight parameters as text. SeaORM and sqlx 0.8 do the same, and on PostgreSQL the
//! statement is that of `Dialect::Postgres`.

use diesel::prelude::*;
use diesel::query_builder::BoxedSqlQuery;
use diesel::sql_types::Text;
use outbox_runtime::{Dialect, Row};

/// Call it inside `connection.transaction`, with `event.to_row()?`.
pub fn enqueue(connection: &mut SqliteConnection, row: &Row) -> QueryResult<()> {
    let insert = diesel::sql_query(Dialect::Sqlite.insert_statement()).into_boxed();
    row.parameters()
        .into_iter()
        .fold(insert, BoxedSqlQuery::bind::<Text, _>)
        .execute(connection)
        .map(drop)
}

#[cfg(test)]
mod tests {
    use outbox_runtime::OutboxEvent;
    use shop_contracts::EntitlementGrantedV1;

    use super::*;

    #[tokio::test]
    async fn an_event_commits_or_rolls_back_with_diesels_transaction() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shop.db").display().to_string();
        let pool = sqlx::SqlitePool::connect(&format!("sqlite://{path}?mode=rwc"))
            .await
            .unwrap();
        outbox_runtime::migrate(&pool).await.unwrap();
        let mut connection = SqliteConnection::establish(&path).unwrap();
        for (feature, commits) in [("undone", false), ("kept", true)] {
            let row = EntitlementGrantedV1 {
                user: "user-7".into(),
                feature: feature.into(),
            }
            .to_row()
            .unwrap();
            let outcome = connection.transaction(|connection| {
                enqueue(connection, &row)?;
                if commits {
                    Ok(())
                } else {
                    Err(diesel::result::Error::RollbackTransaction)
                }
            });
            assert_eq!(outcome.is_ok(), commits);
        }
        let events = outbox_runtime::testing::enqueued::<EntitlementGrantedV1>(&pool)
            .await
            .unwrap();
        assert!(
            events
                .iter()
                .map(|event| event.feature.as_str())
                .eq(["kept"])
        );
    }
}
