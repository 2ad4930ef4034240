use std::time::Duration;

use outbox_runtime::migrate_in;
use tokio_postgres::types::Type;
use tokio_postgres::{NoTls, Transaction};

use super::{end, steps};
use crate::{Client, End, Outcome, Step, inbox};

pub fn connect(url: &str) -> Outcome<'_, Box<dyn Client>> {
    Box::pin(async move {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        Ok(Box::new(client) as _)
    })
}

impl Client for tokio_postgres::Client {
    fn migrate(&mut self) -> Outcome<'_, ()> {
        Box::pin(async { Ok(migrate_in(self).await?) })
    }

    fn prune(&mut self) -> Outcome<'_, u64> {
        Box::pin(async { Ok(inbox().prune_in(self, Duration::ZERO).await?) })
    }

    fn transaction<'a>(&'a mut self, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
        Box::pin(async move { run(Self::transaction(self).await?, steps, end).await })
    }
}

fn run<'a>(mut tx: Transaction<'a>, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
    Box::pin(async move {
        let claims = steps!(steps, &tx, [enqueue_in, enqueue_all_in, claim_in].await,
            migrate => migrate_in(&tx).await?,
            sql(sql, values) => {
                let values: Vec<_> = values.iter().map(|text| (text as _, Type::TEXT)).collect();
                tx.execute_typed(sql, &values).await?
            },
            savepoint(inner, end) => run(tx.transaction().await?, inner, *end).await?,
        );
        end!(tx, end);
        Ok(claims)
    })
}
