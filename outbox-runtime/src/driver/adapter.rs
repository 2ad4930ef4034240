//! Makes a [`Driver`] of an [`Executor`], with the transaction statements that every database shares.

use super::executor::{Done, Executor};
use super::{Driver, OwnedTransaction, Pending, Transaction};
use crate::dialect::Dialect;

pub(super) struct Adapter<E> {
    pub executor: E,
    in_transaction: bool,
    /// `Drop` cannot await, so what rolls a dropped transaction back waits here for the next statement.
    undo: Option<&'static str>,
}

impl<E: Executor> Adapter<E> {
    pub fn new(executor: E) -> Self {
        Self {
            in_transaction: executor.in_transaction(),
            executor,
            undo: None,
        }
    }

    /// For an executor that cannot tell that it has no transaction.
    #[cfg(any(
        feature = "diesel-async",
        feature = "sea-orm1",
        feature = "sea-orm2",
        feature = "tokio-postgres07"
    ))]
    pub fn outside(executor: E) -> Self {
        Self {
            in_transaction: false,
            ..Self::new(executor)
        }
    }

    /// Call it before the connection goes back to its owner.
    pub async fn settle(&mut self) -> Done {
        match self.undo.take() {
            Some(undo) => self.executor.script(undo).await,
            None => Ok(()),
        }
    }
}

impl<E: Executor> Driver for Adapter<E> {
    fn dialect(&self) -> Dialect {
        self.executor.dialect()
    }

    fn in_transaction(&self) -> bool {
        self.in_transaction
    }

    fn execute<'a>(&'a mut self, sql: &'static str, parameters: &'a [String]) -> Pending<'a, u64> {
        Box::pin(async move {
            self.settle().await?;
            self.executor.execute(sql, parameters).await
        })
    }

    fn query<'a>(
        &'a mut self,
        sql: &'static str,
        parameters: &'a [String],
    ) -> Pending<'a, Vec<Vec<String>>> {
        Box::pin(async move {
            self.settle().await?;
            self.executor.query(sql, parameters).await
        })
    }

    fn script(&mut self, sql: &'static str) -> Pending<'_, ()> {
        Box::pin(async move {
            self.settle().await?;
            self.executor.script(sql).await
        })
    }

    fn begin(&mut self, statement: &'static str) -> Pending<'_, Box<dyn OwnedTransaction + '_>> {
        Box::pin(async move {
            let is_nested = self.in_transaction;
            let (begin, commit, undo) = if is_nested {
                (
                    "SAVEPOINT outbox",
                    "RELEASE SAVEPOINT outbox",
                    "ROLLBACK TO SAVEPOINT outbox; RELEASE SAVEPOINT outbox",
                )
            } else {
                (statement, "COMMIT", "ROLLBACK")
            };
            self.script(begin).await?;
            self.in_transaction = true;
            Ok(Box::new(Begun {
                adapter: self,
                is_nested,
                commit,
                undo: Some(undo),
            }) as _)
        })
    }
}

struct Begun<'a, E> {
    adapter: &'a mut Adapter<E>,
    is_nested: bool,
    commit: &'static str,
    undo: Option<&'static str>,
}

#[diagnostic::do_not_recommend]
impl<E: Executor> Transaction for Begun<'_, E> {
    fn driver(&mut self) -> &mut dyn Driver {
        self.adapter
    }
}

#[diagnostic::do_not_recommend]
impl<E: Executor> OwnedTransaction for Begun<'_, E> {
    fn __commit<'a>(mut self: Box<Self>) -> Pending<'a, ()>
    where
        Self: 'a,
    {
        Box::pin(async move {
            self.adapter.script(self.commit).await?;
            self.undo = None;
            Ok(())
        })
    }
}

impl<E> Drop for Begun<'_, E> {
    fn drop(&mut self) {
        self.adapter.in_transaction = self.is_nested;
        self.adapter.undo = self.undo;
    }
}
