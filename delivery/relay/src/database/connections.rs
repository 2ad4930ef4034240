//! The connections that the outboxes of one server share.
//!
//! A pool pings each one that comes back, and would wait for ever on one that has gone silent. Here a script that fails
//! or times out drops its connection, and its transaction with it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use outbox_runtime::DatabaseError;

use super::script::Job;
use super::tenants::{Tenant, Turns};
use crate::error::Error;

pub(super) struct Connections<C> {
    idle: Mutex<Vec<C>>,
    turns: Arc<Turns>,
}

/// What a script has shown about its connection.
pub(super) enum Health<C> {
    Sound(C),
    /// The server has answered, so the other connections are well.
    Spoilt,
    /// The idle connections have most likely failed too.
    Lost,
}

impl<C> Connections<C> {
    pub fn new() -> Self {
        Self {
            idle: Mutex::default(),
            turns: Arc::default(),
        }
    }

    pub fn tenant(&self, schema: &str) -> Tenant {
        Tenant::new(schema, &self.turns)
    }

    pub fn keep(&self, connection: C) {
        self.idle().push(connection);
    }

    /// Runs `script` on an idle connection, or on a new one, once it is the tenant's turn.
    pub async fn lend<T, Running: Future<Output = (Result<T, Error>, Health<C>)>>(
        &self,
        tenant: Option<&Tenant>,
        open: impl Future<Output = Result<C, Error>>,
        script: impl FnOnce(C) -> Running,
    ) -> Result<T, Error> {
        Tenant::in_turn(tenant, async {
            let idle = self.idle().pop();
            let connection = match idle {
                Some(connection) => connection,
                None => open.await?,
            };
            let mut suspicion = CloseIdle(Some(self));
            let (outcome, health) = script(connection).await;
            suspicion.0.take_if(|_| !matches!(health, Health::Lost));
            if let Health::Sound(connection) = health {
                self.keep(connection);
            }
            outcome
        })
        .await
    }

    fn idle(&self) -> MutexGuard<'_, Vec<C>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives the cause if no connection comes in time.
pub(super) async fn opened<C>(
    opening: impl Future<Output = Result<C, DatabaseError>>,
) -> Result<C, String> {
    let answer = tokio::time::timeout(Job::Read.timeout(), opening).await;
    answer
        .map_err(|_| "no answer")?
        .map_err(|error| error.to_string())
}

/// It is also dropped with a script whose time is up.
struct CloseIdle<'a, C>(Option<&'a Connections<C>>);

impl<C> Drop for CloseIdle<'_, C> {
    fn drop(&mut self) {
        if let Some(connections) = self.0 {
            connections.idle().clear();
        }
    }
}
