//! The calls that write an event, which events and sets both have.

/// The trait that gets them must be implemented only by types that are [`Events`](crate::Events).
macro_rules! writing_methods {
    () => {
        /// The event as a row of the `outbox` table: to add headers, or to batch it.
        fn to_row(&self) -> Result<Row, EnqueueError>
        where
            Self: Writable,
        {
            Events::__to_row(self)
        }

/// Inserts the event with one statement, so that it commits with `tx` or not at all.
        ///
        /// Return the error, so that `tx` is dropped and rolls back.
        // The compiler quotes the next line when it is given a pool, so the remedy has to be on it.
        #[rustfmt::skip]
        fn enqueue<'t>(&self, tx: &'t mut dyn Transaction) -> Enqueuing<'t> // pass `&mut tx`, from `pool.begin()`
        where
            Self: Writable,
        {
            enqueue::one(self.to_row(), tx.driver())
        }

        /// As [`enqueue`](Self::enqueue), for code that passes a connection about. It fails with
        /// [`EnqueueError::NoTransaction`] unless sqlx has begun a transaction on it.
        fn enqueue_on<'t>(&self, connection: &'t mut dyn Connection) -> Enqueuing<'t>
        where
            Self: Writable,
        {
            enqueue::one(self.to_row(), connection.driver())
        }

        /// As [`enqueue`](Self::enqueue), with tokio-postgres, SeaORM, diesel-async or an [`Executor`](crate::Executor).
        ///
        /// Diesel's connection fails with [`EnqueueError::NoTransaction`] outside `transaction`. Pass it as `&mut *conn` to
        /// use it again afterwards.
        fn enqueue_in<'t, Via>(&self, tx: impl AsyncTransaction<'t, Via>) -> Enqueuing<'t>
        where
            Self: Writable,
        {
            enqueue::one_in(self.to_row(), tx)
        }

        /// As [`enqueue_in`](Self::enqueue_in), with Diesel or rusqlite. It needs no async runtime.
        fn enqueue_blocking<Via>(
            &self,
            tx: impl BlockingTransaction<Via>,
        ) -> Result<EventId, EnqueueError>
        where
            Self: Writable,
        {
            self.to_row()?.enqueue_blocking(tx)
        }

        /// As [`enqueue`](Self::enqueue), but the event enters the outbox at the time `at`, by the database's clock, unless
        /// it is [cancelled](crate::cancel) by then. A time in the past is due now.
        fn schedule<'t>(
            &self,
            tx: &'t mut dyn Transaction,
            at: impl Into<SystemTime>,
        ) -> Enqueuing<'t>
        where
            Self: Writable,
        {
            schedule::one(self.to_row(), tx.driver(), at.into())
        }

        /// As [`schedule`](Self::schedule), where [`enqueue_on`](Self::enqueue_on) is used.
        fn schedule_on<'t>(
            &self,
            connection: &'t mut dyn Connection,
            at: impl Into<SystemTime>,
        ) -> Enqueuing<'t>
        where
            Self: Writable,
        {
            schedule::one(self.to_row(), connection.driver(), at.into())
        }

        /// As [`schedule`](Self::schedule), where [`enqueue_in`](Self::enqueue_in) is used.
        fn schedule_in<'t, Via>(
            &self,
            tx: impl AsyncTransaction<'t, Via>,
            at: impl Into<SystemTime>,
        ) -> Enqueuing<'t>
        where
            Self: Writable,
        {
            schedule::one_in(self.to_row(), tx, at.into())
        }

        /// As [`schedule`](Self::schedule), where [`enqueue_blocking`](Self::enqueue_blocking) is used.
        fn schedule_blocking<Via>(
            &self,
            tx: impl BlockingTransaction<Via>,
            at: impl Into<SystemTime>,
        ) -> Result<EventId, EnqueueError>
        where
            Self: Writable,
        {
            self.to_row()?.schedule_blocking(tx, at)
        }
    };
}

pub(crate) use writing_methods;
