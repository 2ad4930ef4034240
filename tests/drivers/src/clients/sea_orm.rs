macro_rules! client {
    ($sea_orm:ident, $execute:ident) => {
        pub mod $sea_orm {
            use std::time::Duration;

            use ::$sea_orm::{
                ConnectionTrait, Database, DatabaseConnection, DatabaseTransaction, Statement,
                TransactionTrait,
            };
            use outbox_runtime::migrate_in;

            use crate::clients::{end, steps};
            use crate::{Client, End, Outcome, Step, inbox};

            pub fn connect(url: &str) -> Outcome<'_, Box<dyn Client>> {
                Box::pin(async move { Ok(Box::new(Database::connect(url).await?) as _) })
            }

            impl Client for DatabaseConnection {
                fn migrate(&mut self) -> Outcome<'_, ()> {
                    Box::pin(async { Ok(migrate_in(&*self).await?) })
                }

                fn prune(&mut self) -> Outcome<'_, u64> {
                    Box::pin(async { Ok(inbox().prune_in(&*self, Duration::ZERO).await?) })
                }

                fn transaction<'a>(&'a mut self, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
                    Box::pin(async move { run(self.begin().await?, steps, end).await })
                }
            }

            fn run<'a>(tx: DatabaseTransaction, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
                Box::pin(async move {
                    let claims = steps!(steps, &tx, [enqueue_in, enqueue_all_in, claim_in].await,
                        migrate => migrate_in(&tx).await?,
                        sql(sql, values) => {
                            let values = values.iter().map(|text| text.as_str().into());
                            let backend = tx.get_database_backend();
                            tx.$execute(Statement::from_sql_and_values(backend, *sql, values)).await?
                        },
                        savepoint(inner, end) => run(tx.begin().await?, inner, *end).await?,
                    );
                    end!(tx, end);
                    Ok(claims)
                })
            }
        }
    };
}

client!(sea_orm1, execute);
client!(sea_orm2, execute_raw);
