use diesel::ExpressionMethods;
use diesel_async::{AsyncConnection, AsyncPgConnection, RunQueryDsl};

async fn place(conn: &mut AsyncPgConnection, event: &OrderPlaced) -> Result<(), Error> {
    outbox_runtime::migrate_in(&mut *conn).await?; // once, at start
    conn.transaction(async |conn| {
        let order = orders::id.eq(&event.order_id);
        diesel::insert_into(orders::table).values(order).execute(conn).await?;
        event.enqueue_in(conn).await?;
        Ok(())
    })
    .await
}
