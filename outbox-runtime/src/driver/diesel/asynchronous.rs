//! The connections of diesel-async.

use diesel::deserialize::FromSql;
use diesel::expression::QueryMetadata;
use diesel::serialize::ToSql;
use diesel::sql_types::{Text, Untyped};
use diesel_async::{AsyncConnection, RunQueryDsl, TransactionManager};

use super::statement::{Statement, Texts, dialect, wrap};
use crate::dialect::Dialect;
use crate::driver::adapter::Adapter;
use crate::driver::asynchronous::{AsyncDatabase, AsyncTransaction, Lease};
use crate::driver::error::DatabaseError;
use crate::driver::executor::{Changed, Done, Executor, Rows};
use crate::driver::{Driver, Pending, pinned};

pub struct ViaDieselAsync;

#[diagnostic::do_not_recommend]
impl<'t, C> AsyncTransaction<'t, ViaDieselAsync> for &'t mut C
where
    C: AsyncConnection<Backend: QueryMetadata<Untyped> + 'static>,
    str: ToSql<Text, C::Backend>,
    String: FromSql<Text, C::Backend>,
{
    fn __driver(self) -> Result<Box<dyn Driver + 't>, DatabaseError> {
        Ok(Box::new(Adapter::new(DieselAsync::new(self)?)))
    }
}

#[diagnostic::do_not_recommend]
impl<'c, C> AsyncDatabase<'c, ViaDieselAsync> for &'c mut C
where
    C: AsyncConnection<Backend: QueryMetadata<Untyped> + 'static>,
    str: ToSql<Text, C::Backend>,
    String: FromSql<Text, C::Backend>,
{
    fn __lease(self) -> Pending<'c, Box<dyn Lease<'c> + 'c>> {
        Box::pin(async {
            let open = DieselAsync::new(self)?;
            if open.in_transaction {
                return open.__lease().await;
            }
            let begun = C::TransactionManager::begin_transaction(open.connection).await;
            begun.map_err(wrap)?;
            pinned::lease(open, |open| {
                Box::pin(async move {
                    let done = C::TransactionManager::commit_transaction(open.connection).await;
                    done.map_err(wrap)
                })
            })
            .await
        })
    }

    fn __statements(self) -> Result<Box<dyn Driver + 'c>, DatabaseError> {
        self.__driver()
    }
}

struct DieselAsync<'a, C> {
    connection: &'a mut C,
    dialect: Dialect,
    in_transaction: bool,
}

impl<'a, C: AsyncConnection> DieselAsync<'a, C> {
    fn new(connection: &'a mut C) -> Result<Self, DatabaseError> {
        let status = C::TransactionManager::transaction_manager_status_mut(connection);
        Ok(Self {
            in_transaction: status.transaction_depth().map_err(wrap)?.is_some(),
            dialect: dialect::<C::Backend>()?,
            connection,
        })
    }
}

impl<C> Executor for DieselAsync<'_, C>
where
    C: AsyncConnection<Backend: QueryMetadata<Untyped> + 'static>,
    str: ToSql<Text, C::Backend>,
    String: FromSql<Text, C::Backend>,
{
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    async fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed {
        let changed = Statement(sql, parameters).execute(self.connection).await;
        Ok(changed.map_err(wrap)? as u64)
    }

    async fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows {
        let rows = Statement(sql, parameters)
            .load::<Texts>(self.connection)
            .await;
        Ok(rows.map_err(wrap)?.into_iter().map(|row| row.0).collect())
    }

    async fn script(&mut self, sql: &'static str) -> Done {
        self.connection.batch_execute(sql).await.map_err(wrap)
    }
}
