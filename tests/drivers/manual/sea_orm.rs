use sea_orm::{ConnectionTrait, DatabaseConnection, TransactionTrait};

async fn place(db: &DatabaseConnection, event: &OrderPlaced) -> Result<(), Error> {
    outbox_runtime::migrate_in(db).await?; // once, at start
    let tx = db.begin().await?;
    tx.execute_unprepared("INSERT INTO orders VALUES ('a')").await?;
    event.enqueue_in(&tx).await?;
    Ok(tx.commit().await?)
}
