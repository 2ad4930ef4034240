//! Diesel's own connections.

use diesel::RunQueryDsl;
use diesel::connection::{LoadConnection, TransactionManager};
use diesel::deserialize::FromSql;
use diesel::expression::QueryMetadata;
use diesel::serialize::ToSql;
use diesel::sql_types::{Text, Untyped};

use super::statement::{Statement, Texts, dialect, wrap};
use crate::dialect::Dialect;
use crate::driver::blocking::{Blocking, BlockingDatabase, BlockingTransaction};
use crate::driver::error::DatabaseError;
use crate::driver::executor::{Changed, Done, Rows};

pub struct ViaDiesel;

#[diagnostic::do_not_recommend]
impl<C> BlockingTransaction<ViaDiesel> for &mut C where Self: BlockingDatabase<ViaDiesel> {}

#[diagnostic::do_not_recommend]
impl<C: LoadConnection<Backend: QueryMetadata<Untyped> + 'static>> BlockingDatabase<ViaDiesel>
    for &mut C
where
    str: ToSql<Text, C::Backend>,
    String: FromSql<Text, C::Backend>,
{
    fn __open(self) -> Result<impl Blocking, DatabaseError> {
        let depth = C::TransactionManager::transaction_manager_status_mut(self).transaction_depth();
        Ok(Diesel {
            dialect: dialect::<C::Backend>()?,
            in_transaction: depth.map_err(wrap)?.is_some(),
            connection: self,
        })
    }
}

struct Diesel<'a, C> {
    connection: &'a mut C,
    dialect: Dialect,
    in_transaction: bool,
}

impl<C: LoadConnection<Backend: QueryMetadata<Untyped> + 'static>> Blocking for Diesel<'_, C>
where
    str: ToSql<Text, C::Backend>,
    String: FromSql<Text, C::Backend>,
{
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed {
        let changed = Statement(sql, parameters).execute(self.connection);
        Ok(changed.map_err(wrap)? as u64)
    }

    fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows {
        let rows = Statement(sql, parameters).load::<Texts>(self.connection);
        Ok(rows.map_err(wrap)?.into_iter().map(|row| row.0).collect())
    }

    fn script(&mut self, sql: &'static str) -> Done {
        self.connection.batch_execute(sql).map_err(wrap)
    }
}
