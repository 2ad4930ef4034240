//! What a consumer needs of a database, as typed operations. The runtime has the SQL for the inbox's tables, `queries/`
//! has the rest, and each database's folder holds only the steps that differ there.

pub(crate) mod claims;
pub(crate) mod leases;
mod mysql;
pub(crate) mod parked;
pub(crate) mod pool;
pub(crate) mod positions;
mod postgres;
mod sqlite;
mod statement;
pub(crate) mod types;

/// The statements in `queries/`.
#[allow(dead_code, reason = "each is there both for one dialect and for all")]
pub(crate) mod sql {
    outbox_runtime::__private::queries!("src/database/queries");
}

use outbox_runtime::__private::{Driver, PerDialect};

use self::statement::Session;

pub(crate) trait Operations:
    claims::Claims + leases::Leases + parked::Parked + positions::Positions + types::Types + Send
{
}

impl Operations for mysql::MySql<'_> {}
impl Operations for postgres::Postgres<'_> {}
impl Operations for sqlite::Sqlite<'_> {}

/// The rows of one consumer, through this connection.
pub(crate) fn on<'a>(
    driver: &'a mut dyn Driver,
    consumer: &'static str,
) -> Box<dyn Operations + 'a> {
    let dialect = driver.dialect();
    let operations = PerDialect::<fn(Session<'a>) -> Box<dyn Operations + 'a>> {
        postgres: |session| Box::new(postgres::Postgres(session)),
        sqlite: |session| Box::new(sqlite::Sqlite(session)),
        mysql: |session| Box::new(mysql::MySql(session)),
    };
    operations.choose(dialect)(Session { driver, consumer })
}
