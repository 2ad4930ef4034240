//! The kinds of database.

/// A kind of database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// PostgreSQL 15 or later.
    Postgres,
    /// SQLite 3.38 or later.
    Sqlite,
    /// MySQL 8.4 or later, or MariaDB 10.11 or later.
    MySql,
}

/// A value for each [`Dialect`]. Another crate's `match` needs a wildcard, and so would go on compiling when a dialect
/// is added. A literal of this struct does not.
#[doc(hidden)]
pub struct PerDialect<T> {
    pub postgres: T,
    pub sqlite: T,
    pub mysql: T,
}

impl<T> PerDialect<T> {
    pub fn choose(self, dialect: Dialect) -> T {
        match dialect {
            Dialect::Postgres => self.postgres,
            Dialect::Sqlite => self.sqlite,
            Dialect::MySql => self.mysql,
        }
    }
}
