//! PostgreSQL.

mod claims;
mod leases;
mod parked;
#[cfg(feature = "sqlx09-postgres")]
mod pool;

use super::positions::{Positions, PositionsSql};
use super::statement::{Connected, Session, sql};
use super::types::{Types, TypesSql};

pub(super) struct Postgres<'a>(pub Session<'a>);

impl Connected for Postgres<'_> {
    fn session(&mut self) -> Session<'_> {
        self.0.reborrow()
    }
}

impl Positions for Postgres<'_> {
    fn positions_sql(&self) -> PositionsSql {
        PositionsSql {
            positions: sql!("positions"),
            save_positions: sql!("save_positions"),
            record_gap: sql!("record_gap"),
            newest_claim: sql!("newest_claim"),
        }
    }
}

impl Types for Postgres<'_> {
    fn types_sql(&self) -> TypesSql {
        TypesSql {
            declare_types: sql!("declare_types"),
            ignore_type: sql!("ignore_type"),
            read_types: sql!("read_types"),
            count_skipped: sql!("count_skipped"),
        }
    }
}
