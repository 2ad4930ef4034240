//! Times as RFC 3339 text, to the microsecond that PostgreSQL keeps.

use std::time::{SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Datelike, SecondsFormat, TimeDelta};

/// `None` outside the years 1 to 9999.
pub fn format_time(time: SystemTime) -> Option<String> {
    let offset = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => TimeDelta::from_std(after).ok()?,
        Err(before) => -TimeDelta::from_std(before.duration()).ok()?,
    };
    let time = DateTime::UNIX_EPOCH.checked_add_signed(offset)?;
    (1..=9999)
        .contains(&time.year())
        .then(|| time.to_rfc3339_opts(SecondsFormat::Micros, true))
}

/// Ignores a zone's name in brackets after the offset (RFC 9557).
pub fn parse_time(text: &str) -> Option<SystemTime> {
    DateTime::parse_from_rfc3339(text.split('[').next()?)
        .ok()
        .map(SystemTime::from)
}
