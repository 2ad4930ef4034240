//! The driver impls for tokio-postgres 0.7.

use std::borrow::Borrow;
use std::error::Error;

use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Transaction};

use super::adapter::Adapter;
use super::asynchronous::{AsyncDatabase, AsyncTransaction, Lease};
use super::error::DatabaseError;
use super::executor::{Changed, Done, Executor, Rows};
use super::{Driver, Pending, pinned};
use crate::dialect::Dialect;

pub struct ViaTokioPostgres;

#[diagnostic::do_not_recommend]
impl<'t> AsyncTransaction<'t, ViaTokioPostgres> for &'t Transaction<'_> {
    fn __driver(self) -> Result<Box<dyn Driver + 't>, DatabaseError> {
        Ok(Box::new(Adapter::new(Open(self.client()))))
    }
}

#[diagnostic::do_not_recommend]
impl<'c> AsyncDatabase<'c, ViaTokioPostgres> for &'c Transaction<'_> {
    fn __lease(self) -> Pending<'c, Box<dyn Lease<'c> + 'c>> {
        Open(self.client()).__lease()
    }

    fn __statements(self) -> Result<Box<dyn Driver + 'c>, DatabaseError> {
        self.__driver()
    }
}

#[diagnostic::do_not_recommend]
impl<'c> AsyncDatabase<'c, ViaTokioPostgres> for &'c mut Client {
    fn __lease(self) -> Pending<'c, Box<dyn Lease<'c> + 'c>> {
        Box::pin(async {
            let tx = Owned(self.transaction().await.map_err(wrap)?);
            pinned::lease(Open(tx), |Open(Owned(tx))| {
                Box::pin(async { tx.commit().await.map_err(wrap) })
            })
            .await
        })
    }

    fn __statements(self) -> Result<Box<dyn Driver + 'c>, DatabaseError> {
        Ok(Box::new(Adapter::outside(Open(&*self))))
    }
}

/// A client that is in a transaction, unless its [`Adapter`] says otherwise.
struct Open<C>(C);

struct Owned<'c>(Transaction<'c>);

impl Borrow<Client> for Owned<'_> {
    fn borrow(&self) -> &Client {
        self.0.client()
    }
}

// With the types given, a statement is parsed, bound and run in one round trip.
impl<C: Borrow<Client> + Send> Executor for Open<C> {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn in_transaction(&self) -> bool {
        true
    }

    async fn execute(&mut self, sql: &'static str, parameters: &[String]) -> Changed {
        let (client, parameters): (&Client, _) = (self.0.borrow(), typed(parameters));
        client.execute_typed(sql, &parameters).await.map_err(wrap)
    }

    async fn query(&mut self, sql: &'static str, parameters: &[String]) -> Rows {
        let (client, parameters): (&Client, _) = (self.0.borrow(), typed(parameters));
        let rows = client.query_typed(sql, &parameters).await.map_err(wrap)?;
        rows.iter()
            .map(|row| (0..row.len()).map(|column| row.try_get(column)).collect())
            .collect::<Result<_, _>>()
            .map_err(wrap)
    }

    async fn script(&mut self, sql: &'static str) -> Done {
        let client: &Client = self.0.borrow();
        client.batch_execute(sql).await.map_err(wrap)
    }
}

fn typed(parameters: &[String]) -> Vec<(&(dyn ToSql + Sync), Type)> {
    parameters
        .iter()
        .map(|text| (text as _, Type::TEXT))
        .collect()
}

/// The error's own message is only "db error", and its source's ends with the detail, which quotes the row.
fn wrap(error: tokio_postgres::Error) -> DatabaseError {
    let message = match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    };
    let code = error.code().map(|code| code.code().to_owned());
    DatabaseError::new(code, error).with_message(message)
}
