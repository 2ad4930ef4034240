macro_rules! client {
    ($sqlx:ident) => {
        pub mod $sqlx {
            use std::time::Duration;

            use ::$sqlx::{Connection, MySql, Pool, Postgres, Sqlite, Transaction, query};

            use crate::clients::{end, steps};
            use crate::{Client, End, Outcome, Step, inbox};

            pub fn connect(url: &str) -> Outcome<'_, Box<dyn Client>> {
                Box::pin(async move {
                    Ok(match url.split(':').next() {
                        Some("postgres") => Box::new(Pool::<Postgres>::connect(url).await?) as _,
                        Some("mysql") => Box::new(Pool::<MySql>::connect(url).await?) as _,
                        _ => Box::new(Pool::<Sqlite>::connect(url).await?) as _,
                    })
                })
            }

            client!(on Postgres);
            client!(on MySql);
            client!(on Sqlite);
        }
    };
    (on $database:ident) => {
        impl Client for Pool<$database> {
            fn migrate(&mut self) -> Outcome<'_, ()> {
                Box::pin(async { Ok(outbox_runtime::migrate(&*self).await?) })
            }

            fn prune(&mut self) -> Outcome<'_, u64> {
                Box::pin(async { Ok(inbox().prune(&*self, Duration::ZERO).await?) })
            }

            fn transaction<'a>(&'a mut self, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
                fn run<'a>(mut tx: Transaction<'a, $database>, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
                    Box::pin(async move {
                        let claims = steps!(steps, &mut tx, [enqueue, enqueue_all, claim].await,
                            migrate => outbox_runtime::migrate(&mut tx).await?,
                            sql(sql, values) => {
                                let bound = values.iter().fold(query(*sql), |query, text| query.bind(text));
                                bound.execute(&mut *tx).await?
                            },
                            savepoint(inner, end) => run(tx.begin().await?, inner, *end).await?,
                        );
                        end!(tx, end);
                        Ok(claims)
                    })
                }
                Box::pin(async move { run(self.begin().await?, steps, end).await })
            }
        }
    };
}

client!(sqlx08);
client!(sqlx09);
