//! What a consumer's builder sets.

use std::time::Duration;

use outbox_broker::signature::Signer;
use outbox_runtime::__private::Member;
use outbox_store::__Opener as Opener;

use crate::error::Error;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone)]
pub(crate) struct Settings {
    pub concurrency: usize,
    pub batch_size: usize,
    pub timeout: Duration,
    pub max_attempts: Option<u32>,
    pub first_retry: Duration,
    pub longest_retry: Duration,
    pub max_parked: u64,
    pub keep_claims: Duration,
    pub lease: Duration,
    pub grace: Duration,
    /// `None` for the keys in its own database.
    pub opener: Option<Opener>,
    /// Names of types.
    pub ignored: Vec<String>,
    /// Or why the secret is wrong.
    pub signer: Option<Result<Signer, String>>,
}

impl Settings {
    pub fn new(concurrency: usize) -> Self {
        Self {
            concurrency,
            batch_size: 1,
            timeout: Duration::from_secs(30),
            max_attempts: None,
            first_retry: Duration::from_millis(200),
            longest_retry: Duration::from_secs(60),
            max_parked: 100_000,
            keep_claims: 30 * DAY,
            lease: Duration::from_secs(5),
            grace: Duration::from_secs(10),
            ignored: Vec::new(),
            signer: None,
            opener: None,
        }
    }

    pub fn check(&self, name: &str, members: &[Member]) -> Result<(), Error> {
        if let Some(Err(problem)) = &self.signer {
            return Err(Error::setting(
                "the consumer's `webhook_secret`",
                format!("is wrong: {problem}"),
            ));
        }
        let is_ignored =
            |member: &Member| self.ignored.iter().any(|name| name == member.event_type);
        let is_name = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
        let (millisecond, second) = (Duration::from_millis(1), Duration::from_secs(1));
        let rules = [
            (
                is_name && (1..=200).contains(&name.len()),
                "NAME",
                "1 to 200 ASCII letters, digits, `-` and `_`",
            ),
            (
                (1..=1024).contains(&self.concurrency),
                "concurrency",
                "from 1 to 1,024",
            ),
            (
                (1..=1000).contains(&self.batch_size),
                "batch_size",
                "from 1 to 1,000",
            ),
            (
                (millisecond..=DAY).contains(&self.timeout),
                "timeout",
                "from a millisecond to a day",
            ),
            (
                self.max_attempts
                    .is_none_or(|most| (1..=1_000_000_000).contains(&most)),
                "max_attempts",
                "from 1 to a billion",
            ),
            (
                (millisecond..=self.longest_retry).contains(&self.first_retry)
                    && self.longest_retry <= DAY,
                "backoff",
                "from a millisecond to a day, with the shorter wait first",
            ),
            (self.max_parked > 0, "max_parked", "1 or more"),
            (
                self.keep_claims >= second,
                "keep_claims",
                "a second or more",
            ),
            (
                (second..=DAY).contains(&self.lease),
                "lease",
                "from a second to a day",
            ),
            (self.grace <= DAY, "grace", "a day or less"),
            (
                !members.iter().any(is_ignored),
                "ignore",
                "a type that is not in the handler's set",
            ),
        ];
        match rules.into_iter().find(|(holds, ..)| !holds) {
            Some((_, what, range)) => Err(Error::setting(
                format!("the consumer's `{what}`"),
                format!("must be {range}"),
            )),
            None => Ok(()),
        }
    }
}
