use std::time::Duration;

use outbox_runtime::migrate_blocking;
use rusqlite::{Connection, Savepoint, Transaction, params_from_iter};

use super::steps;
use crate::{Client, End, Error, Outcome, Step, inbox};

pub fn connect(url: &str) -> Outcome<'_, Box<dyn Client>> {
    Box::pin(async { Ok(Box::new(Connection::open(url.trim_start_matches("sqlite://"))?) as _) })
}

impl Client for Connection {
    fn migrate(&mut self) -> Outcome<'_, ()> {
        Box::pin(async { Ok(migrate_blocking(&*self)?) })
    }

    fn prune(&mut self) -> Outcome<'_, u64> {
        Box::pin(async { Ok(inbox().prune_blocking(self, Duration::ZERO)?) })
    }

    fn transaction<'a>(&'a mut self, steps: &'a [Step<'a>], end: End) -> Outcome<'a, Vec<bool>> {
        Box::pin(async move { in_transaction(Self::transaction(self)?, steps, end) })
    }
}

macro_rules! run {
    ($name:ident, $kind:ty) => {
        fn $name(mut tx: $kind, steps: &[Step], end: End) -> Result<Vec<bool>, Error> {
            let claims = steps!(steps, &tx, [enqueue_blocking, enqueue_all_blocking, claim_blocking],
                migrate => migrate_blocking(&tx)?,
                sql(sql, values) => tx.prepare_cached(sql)?.execute(params_from_iter(values))?,
                savepoint(inner, end) => in_savepoint(tx.savepoint()?, inner, *end)?,
            );
            match end {
                End::Commit => tx.commit()?,
                End::RollBack => tx.finish()?,
            }
            Ok(claims)
        }
    };
}

run!(in_transaction, Transaction);
run!(in_savepoint, Savepoint);
