async fn place(pool: &sqlx::PgPool, event: &OrderPlaced) -> Result<(), Error> {
    outbox_runtime::migrate(pool).await?; // once, at start
    let mut tx = pool.begin().await?;
    sqlx::query(INSERT_ORDER).bind(&event.order_id).execute(&mut *tx).await?;
    event.enqueue(&mut tx).await?;
    Ok(tx.commit().await?)
}
