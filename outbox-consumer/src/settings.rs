//! What a consumer's builder sets.

use std::time::Duration;

use crate::error::Error;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub concurrency: usize,
    pub batch_size: usize,
    pub timeout: Duration,
    pub max_attempts: u32,
    pub first_retry: Duration,
    pub longest_retry: Duration,
    pub max_parked: u64,
    pub keep_claims: Duration,
    pub lease: Duration,
    pub grace: Duration,
}

impl Settings {
    pub fn new(concurrency: usize) -> Self {
        Self {
            concurrency,
            batch_size: 100,
            timeout: Duration::from_secs(30),
            max_attempts: 7,
            first_retry: Duration::from_millis(200),
            longest_retry: Duration::from_secs(60),
            max_parked: 100_000,
            keep_claims: 30 * DAY,
            lease: Duration::from_secs(5),
            grace: Duration::from_secs(10),
        }
    }

    pub fn check(&self, name: &str) -> Result<(), Error> {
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
                (1..=1_000_000_000).contains(&self.max_attempts),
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
