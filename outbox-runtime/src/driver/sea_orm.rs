//! The driver impls for SeaORM 1 and 2.

pub struct ViaSeaOrm;

macro_rules! driver {
    ($sea_orm:ident, $execute:ident, $query:ident) => {
        use std::borrow::Borrow;
        use std::marker::PhantomData;

        use $sea_orm::{
            ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbBackend, DbErr, Statement,
            TransactionTrait,
        };

        use super::ViaSeaOrm;
        use crate::dialect::Dialect;
        use crate::driver::adapter::Adapter;
        use crate::driver::asynchronous::{AsyncDatabase, AsyncTransaction, Lease};
        use crate::driver::error::DatabaseError;
        use crate::driver::executor::{Changed, Done, Executor, Rows};
        use crate::driver::{Driver, Pending, pinned};

        #[diagnostic::do_not_recommend]
        impl<'t> AsyncTransaction<'t, ViaSeaOrm> for &'t DatabaseTransaction {
            fn __driver(self) -> Result<Box<dyn Driver + 't>, DatabaseError> {
                Ok(Box::new(Adapter::new(Open::<_, DatabaseTransaction>::new(
                    self,
                )?)))
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'c> AsyncDatabase<'c, ViaSeaOrm> for &'c DatabaseTransaction {
            fn __lease(self) -> Pending<'c, Box<dyn Lease<'c> + 'c>> {
                let open = Open::<_, DatabaseTransaction>::new(self);
                Box::pin(async move { open?.__lease().await })
            }

            fn __statements(self) -> Result<Box<dyn Driver + 'c>, DatabaseError> {
                self.__driver()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<'c> AsyncDatabase<'c, ViaSeaOrm> for &'c DatabaseConnection {
            fn __lease(self) -> Pending<'c, Box<dyn Lease<'c> + 'c>> {
                Box::pin(async {
                    let open =
                        Open::<_, DatabaseTransaction>::new(self.begin().await.map_err(wrap)?)?;
                    pinned::lease(open, |open| {
                        Box::pin(async { open.tx.commit().await.map_err(wrap) })
                    })
                    .await
                })
            }

            fn __statements(self) -> Result<Box<dyn Driver + 'c>, DatabaseError> {
                let pool = Open::<_, DatabaseConnection>::new(self)?;
                Ok(Box::new(Adapter::outside(pool)))
            }
        }

        /// `C` is a transaction, unless its [`Adapter`] says otherwise.
        struct Open<T, C> {
            tx: T,
            connection: PhantomData<fn(C)>,
            dialect: Dialect,
        }

        impl<T: Borrow<C>, C: ConnectionTrait> Open<T, C> {
            fn new(tx: T) -> Result<Self, DatabaseError> {
                let dialect = match tx.borrow().get_database_backend() {
                    DbBackend::Postgres => Dialect::Postgres,
                    DbBackend::Sqlite => Dialect::Sqlite,
                    DbBackend::MySql => Dialect::MySql,
                    #[allow(unreachable_patterns, reason = "SeaORM 2 may add a backend")]
                    other => return Err(crate::driver::unsupported(&format!("{other:?}"))),
                };
                Ok(Self {
                    tx,
                    connection: PhantomData,
                    dialect,
                })
            }

            fn tx(&self) -> &C {
                self.tx.borrow()
            }

            fn statement(&self, sql: &str, parameters: &[String]) -> Statement {
                let values = parameters.iter().map(|text| text.as_str().into());
                Statement::from_sql_and_values(self.tx().get_database_backend(), sql, values)
            }
        }

        impl<T: Borrow<C> + Send + Sync, C: ConnectionTrait> Executor for Open<T, C> {
            fn dialect(&self) -> Dialect {
                self.dialect
            }

            fn in_transaction(&self) -> bool {
                true
            }

            async fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed {
                let done = self.tx().$execute(self.statement(sql, parameters)).await;
                Ok(done.map_err(wrap)?.rows_affected())
            }

            async fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows {
                let rows = self.tx().$query(self.statement(sql, parameters)).await;
                rows.map_err(wrap)?
                    .iter()
                    .map(|row| {
                        (0..row.column_names().len())
                            .map(|column| row.try_get_by_index(column).map_err(wrap))
                            .collect()
                    })
                    .collect()
            }

            async fn script(&mut self, sql: &'static str) -> Done {
                let done = self.tx().execute_unprepared(sql).await;
                done.map(drop).map_err(wrap)
            }
        }

        fn wrap(error: DbErr) -> DatabaseError {
            let code = match &error {
                DbErr::Conn(cause) | DbErr::Exec(cause) | DbErr::Query(cause) => code(cause),
                _ => None,
            };
            DatabaseError::new(code, error)
        }
    };
}

#[cfg(feature = "sea-orm1")]
mod v1 {
    driver!(sea_orm1, execute, query_all);

    fn code(error: &sea_orm1::RuntimeErr) -> Option<String> {
        let error: &sqlx_core08::Error = std::error::Error::source(error)?.downcast_ref()?;
        error.as_database_error()?.code().map(Into::into)
    }
}

#[cfg(feature = "sea-orm2")]
mod v2 {
    driver!(sea_orm2, execute_raw, query_all_raw);

    fn code(error: &sea_orm2::RuntimeErr) -> Option<String> {
        let sea_orm2::RuntimeErr::SqlxError(error) = error else {
            return None;
        };
        error.as_database_error()?.code().map(Into::into)
    }
}
