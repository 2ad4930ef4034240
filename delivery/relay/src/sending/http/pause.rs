//! Leaves a receiver alone for as long as its `Retry-After` asks.
//!
//! A publish fails at once meanwhile, and does not wait. So the relay's health gives the reason, and it can stop.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use reqwest::StatusCode;
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

use outbox_broker::sink::Failure;

/// One mistaken header must not stop delivery for a day.
const LONGEST: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Pause(Mutex<Option<(Instant, Failure)>>);

impl Pause {
    pub fn check(&self) -> Result<(), Failure> {
        match &*self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((until, failure)) if Instant::now() < *until => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    /// Starts or extends the pause, and fails, if this answer asks for one.
    pub fn heed(&self, status: StatusCode, headers: &HeaderMap) -> Result<(), Failure> {
        let is_busy = matches!(
            status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        );
        let Some(wait) = is_busy.then(|| wait(headers, SystemTime::now())).flatten() else {
            return Ok(());
        };
        let failure = Failure::outage(format_args!(
            "HTTP {status} with Retry-After: sending nothing for {wait:.0?}"
        ));
        let (until, mut pause) = (
            Instant::now() + wait,
            self.0.lock().unwrap_or_else(PoisonError::into_inner),
        );
        let failure = Failure {
            paused_until: Some(until),
            ..failure
        };
        if pause.as_ref().is_none_or(|(earlier, _)| *earlier < until) {
            *pause = Some((until, failure.clone()));
        }
        Err(failure)
    }
}

fn wait(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let date = |name| httpdate::parse_http_date(headers.get(name)?.to_str().ok()?).ok();
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let wait = if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        text.parse().map_or(LONGEST, Duration::from_secs)
    } else {
        // By the receiver's own clock, which may differ from this one.
        date(RETRY_AFTER)?
            .duration_since(date(DATE).unwrap_or(now))
            .ok()?
    };
    Some(wait.min(LONGEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_and_dates_are_read_and_capped() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:00:00 GMT").unwrap();
        for (retry_after, date, seconds) in [
            ("7", "", Some(7)),
            ("86400", "", Some(300)),
            ("99999999999999999999999", "", Some(300)),
            ("Sun, 06 Nov 1994 08:00:30 GMT", "", Some(30)),
            (
                "Sun, 06 Nov 1994 07:00:30 GMT",
                "Sun, 06 Nov 1994 07:00:10 GMT",
                Some(20),
            ),
            ("Sun, 06 Nov 1994 07:00:30 GMT", "", None),
            ("Mon, 07 Nov 1994 08:00:00 GMT", "", Some(300)),
            ("-1", "", None),
            ("", "", None),
        ] {
            let headers = [(RETRY_AFTER, retry_after), (DATE, date)]
                .map(|(name, text)| (name, text.parse().unwrap()));
            assert_eq!(
                wait(&headers.into_iter().collect(), now),
                seconds.map(Duration::from_secs),
                "{retry_after}"
            );
        }
    }
}
