//! SQLite.

mod claims;

use super::statement::{Connected, Session};

pub(super) struct Sqlite<'a>(pub Session<'a>);

impl Connected for Sqlite<'_> {
    fn session(&mut self) -> Session<'_> {
        self.0.reborrow()
    }
}

impl super::leases::Leases for Sqlite<'_> {}
impl super::parked::Parked for Sqlite<'_> {}
