//! A driver that the runtime does not know, `mysql_async`, added through `Executor`.

use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, from_value};
use outbox_runtime::{DatabaseError, Dialect, Executor, migrate_in};

use super::steps;
use crate::{Client, End, Outcome, Step, inbox};

struct Mine {
    connection: Conn,
    depth: u32,
}

impl Executor for Mine {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    fn in_transaction(&self) -> bool {
        self.depth > 0
    }

    async fn execute(
        &mut self,
        sql: &'static str,
        parameters: &[String],
    ) -> Result<u64, DatabaseError> {
        self.connection
            .exec_drop(sql, parameters.to_vec())
            .await
            .map_err(wrap)?;
        Ok(self.connection.affected_rows())
    }

    async fn query(
        &mut self,
        sql: &'static str,
        parameters: &[String],
    ) -> Result<Vec<Vec<String>>, DatabaseError> {
        let texts = |row: mysql_async::Row| row.unwrap().into_iter().map(from_value).collect();
        self.connection
            .exec_map(sql, parameters.to_vec(), texts)
            .await
            .map_err(wrap)
    }

    async fn script(&mut self, sql: &'static str) -> Result<(), DatabaseError> {
        self.connection.query_drop(sql).await.map_err(wrap)
    }
}

fn wrap(error: mysql_async::Error) -> DatabaseError {
    match error {
        mysql_async::Error::Server(error) => DatabaseError::new(Some(error.state.clone()), error),
        error => DatabaseError::new(None, error),
    }
}

pub fn connect(url: &str) -> Outcome<'_, Box<dyn Client>> {
    Box::pin(async move {
        let connection = Conn::from_url(format!("{url}?prefer_socket=false")).await?;
        Ok(Box::new(Mine {
            connection,
            depth: 0,
        }) as _)
    })
}

impl Client for Mine {
    fn migrate(&mut self) -> Outcome<'_, ()> {
        Box::pin(async { Ok(migrate_in(self).await?) })
    }

    fn prune(&mut self) -> Outcome<'_, u64> {
        Box::pin(async { Ok(inbox().prune_in(self, Duration::ZERO).await?) })
    }

    fn transaction<'a>(&'a mut self, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
        Box::pin(async move {
            let [begin, commit, roll_back] = match self.depth {
                0 => ["BEGIN", "COMMIT", "ROLLBACK"],
                _ => [
                    "SAVEPOINT s",
                    "RELEASE SAVEPOINT s",
                    "ROLLBACK TO SAVEPOINT s",
                ],
            };
            self.script(begin).await?;
            self.depth += 1;
            let claims = async {
                Ok(
                    steps!(steps, &mut *self, [enqueue_in, enqueue_all_in, claim_in].await,
                        migrate => migrate_in(&mut *self).await?,
                        sql(sql, values) => self.execute(sql, values).await?,
                        savepoint(inner, end) => self.transaction(inner, *end).await?,
                    ),
                )
            };
            let claims = claims.await;
            self.depth -= 1;
            match (&claims, end) {
                (Ok(_), End::Commit) => self.script(commit).await?,
                _ => self.script(roll_back).await?,
            }
            claims
        })
    }
}
