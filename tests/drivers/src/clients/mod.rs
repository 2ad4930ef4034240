//! Each module's `connect` gives a [`Client`](crate::Client).

mod diesel;
pub mod own_executor;
pub mod rusqlite;
mod sea_orm;
mod sqlx;
pub mod tokio_postgres07;

pub use self::diesel::{diesel_async, diesel2};
pub use self::sea_orm::{sea_orm1, sea_orm2};
pub use self::sqlx::{sqlx08, sqlx09};

/// The body of a transaction. `$tx` is what the driver's three calls take, and the rest runs the other steps.
macro_rules! steps {
    ($steps:expr, $tx:expr, [$enqueue:ident, $enqueue_all:ident, $claim:ident] $(.$wait:tt)?,
     migrate => $migrate:expr,
     sql($sql:ident, $values:ident) => $execute:expr,
     savepoint($inner:ident, $end:ident) => $savepoint:expr $(,)?) => {{
        use outbox_runtime::OutboxEvent;
        use $crate::Step;
        let mut claims = Vec::new();
        for step in $steps {
            match step {
                Step::Enqueue(event) => _ = event.$enqueue($tx)$(.$wait)??,
                Step::EnqueueRow(row) => assert_eq!(row.clone().$enqueue($tx)$(.$wait)??, row.id()),
                Step::EnqueueAll(rows) => outbox_runtime::$enqueue_all($tx, rows)$(.$wait)??,
                Step::Claim(id) => claims.push($crate::inbox().$claim($tx, *id)$(.$wait)??),
                Step::Migrate => $migrate,
                Step::Sql($sql, $values) => _ = $execute,
                Step::Savepoint($inner, $end) => claims.extend($savepoint),
                Step::Call(call) => call(),
            }
        }
        claims
    }};
}
use steps;

/// Ends a transaction that has `commit` and `rollback`.
macro_rules! end {
    ($tx:expr, $end:expr) => {
        match $end {
            $crate::End::Commit => $tx.commit().await?,
            $crate::End::RollBack => $tx.rollback().await?,
        }
    };
}
use end;
