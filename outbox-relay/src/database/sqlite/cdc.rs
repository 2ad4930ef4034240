//! SQLite has no log that a relay can read.

use super::connection::Sqlite;
use crate::database::cdc::{Cdc, Replication};

impl Cdc for Sqlite {
    fn replication(&self) -> Option<&dyn Replication> {
        None
    }
}
