//! The row in `outbox_inbox_leases`.

use super::Postgres;
use crate::database::leases::{Leases, LeasesSql};
use crate::database::statement::sql;

impl Leases for Postgres<'_> {
    fn leases_sql(&self) -> LeasesSql {
        LeasesSql {
            take_lease: sql!("take_lease"),
            give_up_lease: sql!("give_up_lease"),
        }
    }
}
