//! PostgreSQL.

mod applied;
mod checkpoints;
mod commands;
mod events;
mod keys;
mod passed_over;
#[cfg(feature = "sqlx09-postgres")]
mod pool;
mod snapshots;

use outbox_runtime::__private::Driver;

use crate::database::statement::Runner;

pub(super) struct Postgres<'a>(pub &'a mut dyn Driver);

impl Runner for Postgres<'_> {
    fn driver(&mut self) -> &mut dyn Driver {
        self.0
    }
}
