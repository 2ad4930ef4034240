//! Keeps a token fresh. librdkafka asks for one on the thread that polls it, which must not wait for a slow issuer.

use std::error::Error;
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError, Weak};
use std::time::{Duration, UNIX_EPOCH};

use rdkafka::client::OAuthToken;

use super::token::{Issuer, TIMEOUT, Token};

/// The least time between two requests to the issuer.
const PAUSE: Duration = Duration::from_millis(500);
/// A file may get a new token long before the old one ends.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Clones share one token. The default has no issuer.
#[derive(Clone, Default)]
pub struct Tokens(Option<Arc<Shared>>);

struct Shared {
    issuer: Issuer,
    started: Once,
    /// `None` before the issuer's first answer.
    latest: Mutex<Option<Result<Token, String>>>,
    has_answered: Condvar,
}

impl Tokens {
    pub(super) fn new(issuer: Option<Issuer>) -> Self {
        Self(issuer.map(|issuer| {
            Arc::new(Shared {
                issuer,
                started: Once::new(),
                latest: Mutex::default(),
                has_answered: Condvar::new(),
            })
        }))
    }

    pub fn has_issuer(&self) -> bool {
        self.0.is_some()
    }

    /// It blocks only until the issuer has answered once.
    pub fn current(&self) -> Result<OAuthToken, Box<dyn Error>> {
        let shared = self.0.as_ref().ok_or("no source of tokens is given")?;
        let mut spawned = Ok(());
        shared.started.call_once(|| {
            let (thread, shared) = (
                std::thread::Builder::new().name("outbox-tokens".to_owned()),
                Arc::downgrade(shared),
            );
            spawned = thread.spawn(move || refresh(&shared)).map(drop);
        });
        spawned?;
        let latest = shared.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = shared
            .has_answered
            .wait_timeout_while(latest, 2 * TIMEOUT, |latest| latest.is_none());
        let token = waited
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .clone()
            .ok_or("the issuer of tokens has not answered")??;
        if token.time_left().is_zero() {
            return Err("the token has expired, and its source has no newer one".into());
        }
        Ok(OAuthToken {
            lifetime_ms: token
                .ends_at
                .duration_since(UNIX_EPOCH)?
                .as_millis()
                .try_into()?,
            token: token.text,
            principal_name: "outbox".to_owned(),
        })
    }
}

/// Fetches the next token half-way through the life of the last, which is before librdkafka asks. It ends after the
/// last clone.
fn refresh(shared: &Weak<Shared>) {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    while let Some(shared) = shared.upgrade() {
        let issued = match &runtime {
            Ok(runtime) => runtime.block_on(shared.issuer.issue()),
            Err(error) => Err(error.to_string()),
        };
        let wait = issued
            .as_ref()
            .map_or(2 * PAUSE, |token| token.time_left() / 2);
        let mut latest = shared.latest.lock().unwrap_or_else(PoisonError::into_inner);
        // A failure takes no token away that is still good.
        if issued.is_ok() || !matches!(&*latest, Some(Ok(token)) if !token.time_left().is_zero()) {
            *latest = Some(issued);
        }
        drop(latest);
        shared.has_answered.notify_all();
        drop(shared);
        std::thread::sleep(wait.clamp(PAUSE, LONGEST_WAIT));
    }
}
