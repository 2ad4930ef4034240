fn place(conn: &mut rusqlite::Connection, event: &OrderPlaced) -> Result<(), Error> {
    outbox_runtime::migrate_blocking(&*conn)?; // once, at start
    let tx = conn.transaction()?;
    tx.execute(INSERT_ORDER, [&event.order_id])?;
    event.enqueue_blocking(&tx)?;
    Ok(tx.commit()?)
}
