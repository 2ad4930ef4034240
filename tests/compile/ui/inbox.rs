use outbox_runtime::{EventId, Inbox};

async fn handle(mut tx: sqlx::PgTransaction<'_>, id: EventId) {
    let _ = Inbox::new("mail").handle(&mut tx, id, async |_| Ok(()));
}

fn main() {}
