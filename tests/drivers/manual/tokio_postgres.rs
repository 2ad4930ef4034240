async fn place(client: &mut tokio_postgres::Client, event: &OrderPlaced) -> Result<(), Error> {
    outbox_runtime::migrate_in(&mut *client).await?; // once, at start
    let tx = client.transaction().await?;
    tx.execute(INSERT_ORDER, &[&event.order_id]).await?;
    event.enqueue_in(&tx).await?;
    Ok(tx.commit().await?)
}
