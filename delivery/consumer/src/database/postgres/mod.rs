//! PostgreSQL.

mod claims;

use super::statement::{Connected, Session};

pub(super) struct Postgres<'a>(pub Session<'a>);

impl Connected for Postgres<'_> {
    fn session(&mut self) -> Session<'_> {
        self.0.reborrow()
    }
}

impl super::leases::Leases for Postgres<'_> {}
impl super::parked::Parked for Postgres<'_> {}
