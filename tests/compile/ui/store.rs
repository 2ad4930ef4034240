fn open(pool: sqlx::MySqlPool) {
    let _ = outbox_store::Store::new(pool);
}

fn main() {}
