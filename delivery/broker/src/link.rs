//! A connection that is made when it is needed, and made again after it has failed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::RwLock;

use crate::error::ConnectError;

pub struct Link<T>(RwLock<State<T>>);

enum State<T> {
    Down,
    Up(Arc<T>),
    /// All who waited for one try share its failure.
    Failed(Instant, ConnectError),
}

impl<T> Default for Link<T> {
    fn default() -> Self {
        Self(RwLock::new(State::Down))
    }
}

impl<T> Link<T> {
    pub async fn get<F: Future<Output = Result<T, ConnectError>>>(
        &self,
        connect: impl FnOnce() -> F,
    ) -> Result<Arc<T>, ConnectError> {
        if let State::Up(connection) = &*self.0.read().await {
            return Ok(Arc::clone(connection));
        }
        let asked_at = Instant::now();
        let mut state = self.0.write().await;
        match &*state {
            State::Up(connection) => return Ok(Arc::clone(connection)),
            State::Failed(at, failure) if asked_at < *at + Duration::from_millis(250) => {
                return Err(failure.clone());
            }
            _ => {}
        }
        // Boxed, so that the future of each caller does not carry room for it.
        let outcome = Box::pin(connect()).await.map(Arc::new);
        *state = match &outcome {
            Ok(connection) => State::Up(Arc::clone(connection)),
            Err(failure) => State::Failed(Instant::now(), failure.clone()),
        };
        outcome
    }

    /// Gives up a connection, unless it has been replaced already.
    pub async fn reset(&self, failed: &Arc<T>) {
        let mut state = self.0.write().await;
        if matches!(&*state, State::Up(connection) if Arc::ptr_eq(connection, failed)) {
            *state = State::Down;
        }
    }
}
