use diesel::prelude::*;

fn place(conn: &mut PgConnection, event: &OrderPlaced) -> Result<(), Error> {
    outbox_runtime::migrate_blocking(&mut *conn)?; // once, at start
    conn.transaction(|conn| {
        diesel::insert_into(orders::table).values(orders::id.eq(&event.order_id)).execute(conn)?;
        event.enqueue_blocking(conn)?;
        Ok(())
    })
}
