//! How many outboxes share a few connections, so that none can keep the others waiting.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use crate::error::Error;

const CONNECTIONS: usize = 7;
/// Of those, for one tenant.
const PER_TENANT: usize = 3;
/// Of those, for all the tenants that have failed of late.
const FOR_FAILING: usize = 2;
const OF_LATE: Duration = Duration::from_secs(5);

pub(super) struct Turns {
    all: Semaphore,
    failing: Semaphore,
}

pub(super) struct Tenant {
    pub name: String,
    shared: Arc<Turns>,
    own: Semaphore,
    failed_at: Mutex<Option<Instant>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self {
            all: Semaphore::new(CONNECTIONS),
            failing: Semaphore::new(FOR_FAILING),
        }
    }
}

impl Tenant {
    pub fn new(name: &str, shared: &Arc<Turns>) -> Self {
        Self {
            name: name.to_owned(),
            shared: Arc::clone(shared),
            own: Semaphore::new(PER_TENANT),
            failed_at: Mutex::default(),
        }
    }

    /// Runs work that takes a connection. Without a tenant, nothing is shared.
    pub async fn in_turn<T>(
        tenant: Option<&Self>,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let Some(tenant) = tenant else {
            return work.await;
        };
        let _own = tenant.own.acquire().await;
        let is_failing = tenant.failed_at().is_some_and(|at| at.elapsed() < OF_LATE);
        let _failing = if is_failing {
            Some(tenant.shared.failing.acquire().await)
        } else {
            None
        };
        let _any = tenant.shared.all.acquire().await;
        let mut turn = Turn(Some(tenant));
        work.await.inspect(|_| turn.0 = None)
    }

    fn failed_at(&self) -> MutexGuard<'_, Option<Instant>> {
        self.failed_at
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

/// Work that fails, or is dropped when its time is up, counts against its tenant.
struct Turn<'a>(Option<&'a Tenant>);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if let Some(tenant) = self.0 {
            *tenant.failed_at() = Some(Instant::now());
        }
    }
}
