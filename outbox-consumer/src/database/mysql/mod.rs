//! MySQL and MariaDB. A statement that writes reaches its rows by their unique key, in a join whose order is forced: a scan
//! would wait for every row that another handler holds.

mod claims;
mod leases;
mod parked;
#[cfg(feature = "sqlx09-mysql")]
mod pool;

use super::statement::{Connected, Session};

pub(super) struct MySql<'a>(pub Session<'a>);

impl Connected for MySql<'_> {
    fn session(&mut self) -> Session<'_> {
        self.0.reborrow()
    }
}
