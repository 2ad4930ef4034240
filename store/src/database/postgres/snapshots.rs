//! The cached states in `outbox_snapshots`.

use super::Postgres;
use crate::database::snapshots::{Snapshots, Statements};
use crate::database::statement::statements;

impl Snapshots for Postgres<'_> {
    fn statements(&self) -> &'static Statements {
        statements!(snapshot, snapshot_slots, save_snapshot, delete_snapshot)
    }
}
