//! How many outboxes share a few connections, so that none can keep the others waiting.

use std::sync::{Arc, Mutex, PoisonError};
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
        let failed_at = || {
            tenant
                .failed_at
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let _own = tenant.own.acquire().await;
        let is_failing = failed_at().is_some_and(|at| at.elapsed() < OF_LATE);
        let _failing = if is_failing {
            Some(tenant.shared.failing.acquire().await)
        } else {
            None
        };
        let _any = tenant.shared.all.acquire().await;
        work.await
            .inspect_err(|_| *failed_at() = Some(Instant::now()))
    }
}
