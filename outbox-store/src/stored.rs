//! Reading stored events, a bounded page at a time, through the one decoder.

use std::collections::BTreeMap;
use std::time::SystemTime;

use outbox_runtime::__private::{Driver, parse_time};
use outbox_runtime::{Decode, DecodeError, EventId};

use crate::Error;
use crate::keys::{Keyring, Keys};
use crate::pool::{parse, pick, rows, texts};

/// The limits of a page, which its statements repeat. It ends with the event that takes it to the size.
pub(crate) const PAGE_EVENTS: u64 = 1000;
const PAGE_BYTES: u64 = 4_000_000;

/// An event of a stream, upcast.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recorded<E> {
    /// Its id, which is also its id in the outbox.
    pub id: EventId,
    /// Its stream's key.
    pub key: String,
    /// Its place in the stream, from 1.
    pub stream_version: u64,
    /// The version of the contract that it was written in.
    pub version: u32,
    /// The event's own time.
    pub occurred_at: SystemTime,
    /// When the database took it.
    pub recorded_at: SystemTime,
    /// Such as the trace context.
    pub headers: BTreeMap<String, String>,
    /// The event, in this build's newest version.
    pub event: E,
}

pub(crate) struct Stored {
    pub recorded: Recorded<()>,
    pub aggregate: String,
    pub event_type: String,
    pub payload: String,
    /// 0 while it has none.
    pub position: u64,
}

pub(crate) struct Page {
    pub events: Vec<Stored>,
    /// Whether a limit ended it.
    pub is_full: bool,
}

/// A statement for a page, from its order and its condition.
macro_rules! page {
    ($driver:expr, $order:literal, $condition:literal) => {
        pick(
            $driver,
            page!(
                @ r#"headers::text, coalesce(position, 0)::text,
                   to_char(occurred_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
                   to_char(recorded_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')"#,
                $order, $condition
            ),
            page!(@ "headers, CAST(position AS text), occurred_at, recorded_at", $order, $condition),
        )
    };
    (@ $details:literal, $order:literal, $condition:literal) => {
        concat!(
            "SELECT CAST(id AS text), CAST(stream_version AS text), type, CAST(version AS text), CAST(payload AS text), ",
            "CAST(size AS text), aggregatetype, aggregateid, ", $details, " FROM (SELECT *, sum(size) OVER (ORDER BY ",
            $order, " ROWS UNBOUNDED PRECEDING) - size AS before FROM outbox_events WHERE ", $condition, " ORDER BY ",
            $order, " LIMIT 1000) AS page WHERE before < 4000000 ORDER BY page.", $order
        )
    };
}

/// The parameters of a statement for one page of a stream.
fn stream_page(aggregate: &str, key: &str, after: u64, last: u64) -> [String; 4] {
    let after = after.min(1 << 62);
    texts![aggregate, key, after, last.min(after + PAGE_EVENTS)]
}

impl Page {
    /// A stream's events after a version, up to another.
    pub async fn of_stream(
        driver: &mut dyn Driver,
        aggregate: &str,
        key: &str,
        (after, last): (u64, u64),
    ) -> Result<Self, Error> {
        let sql = page!(
            driver,
            "stream_version",
            "aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint) \
             AND stream_version <= CAST($4 AS bigint)"
        );
        let page = Self::read(driver, sql, &stream_page(aggregate, key, after, last)).await?;
        let is_whole =
            page.events.iter().zip(1..).all(|(event, number)| event.recorded.stream_version == after + number);
        if is_whole { Ok(page) } else { Err(Error::Damaged) }
    }

    /// The events after a position, up to another, of the streams that fall to one of so many workers.
    /// Every worker gets the notices of shreds.
    pub async fn of_log(
        driver: &mut dyn Driver,
        after: u64,
        last: u64,
        worker: u32,
        workers: u32,
    ) -> Result<Self, Error> {
        let sql = page!(
            driver,
            "position",
            "position > CAST($1 AS bigint) AND position <= CAST($2 AS bigint) \
             AND (shard % CAST($4 AS integer) = CAST($3 AS integer) OR aggregatetype = '$shredded')"
        );
        Self::read(driver, sql, &texts![after, last, worker % workers, workers]).await
    }

    async fn read(driver: &mut dyn Driver, sql: &'static str, parameters: &[String]) -> Result<Self, Error> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        for row in rows(driver, sql, parameters).await? {
            let [
                id,
                stream_version,
                event_type,
                version,
                payload,
                size,
                aggregate,
                key,
                headers,
                position,
                occurred_at,
                recorded_at,
            ] = row;
            bytes += parse::<u64>(&size)?;
            let recorded = Recorded {
                id: parse(&id)?,
                key,
                stream_version: parse(&stream_version)?,
                version: parse(&version)?,
                occurred_at: parse_time(&occurred_at).ok_or(Error::Damaged)?,
                recorded_at: parse_time(&recorded_at).ok_or(Error::Damaged)?,
                headers: serde_json::from_str(&headers).map_err(|_| Error::Damaged)?,
                event: (),
            };
            events.push(Stored { recorded, aggregate, event_type, payload, position: parse(&position)? });
        }
        Ok(Self { is_full: events.len() as u64 >= PAGE_EVENTS || bytes >= PAGE_BYTES, events })
    }
}

/// The events of a stream's page and no more, which is all that a plain fold needs. `None` if one is large, missing or
/// unreadable: a [`Page`] then reads it, or says why not.
pub(crate) async fn bare_events<E: Decode + Send>(
    driver: &mut dyn Driver,
    (aggregate, key): (&str, &str),
    (after, last): (u64, u64),
    keyring: &mut Keyring,
    keys: &Keys,
) -> Result<Option<Vec<E>>, Error> {
    let sql = "SELECT stream_version || ' ' || version || ' ' || type, \
               CASE WHEN size <= 4000 THEN CAST(payload AS text) ELSE '' END FROM outbox_events \
               WHERE aggregatetype = $1 AND aggregateid = $2 AND stream_version > CAST($3 AS bigint) \
               AND stream_version <= CAST($4 AS bigint) ORDER BY stream_version";
    let rows = rows(driver, sql, &stream_page(aggregate, key, after, last)).await?;
    if rows.iter().any(|[_, payload]| payload.is_empty()) {
        return Ok(None);
    }
    let one = |([head, payload], number): (&[String; 2], u64)| {
        let (stream_version, rest) = head.split_once(' ')?;
        let (version, event_type) = rest.split_once(' ').filter(|_| stream_version.parse() == Ok(after + number))?;
        Some(E::decode(event_type, version.parse().ok()?, payload.as_bytes()))
    };
    // It goes on past a failure, so that one round finds all the keys that are needed.
    let decoded = keyring.run(keys, driver, || rows.iter().zip(1..).map(one).collect::<Vec<_>>()).await?;
    Ok(decoded.into_iter().map(|event| event?.ok()).collect())
}

/// Decodes each event, with its personal data decrypted or erased.
pub(crate) async fn decode<E: Decode + Send>(
    events: &[Stored],
    keyring: &mut Keyring,
    keys: &Keys,
    driver: &mut dyn Driver,
) -> Result<Vec<Result<E, DecodeError>>, Error> {
    let one = |event: &Stored| E::decode(&event.event_type, event.recorded.version, event.payload.as_bytes());
    keyring.run(keys, driver, || events.iter().map(one).collect()).await
}

impl Stored {
    pub fn with<E>(self, decoded: Result<E, DecodeError>) -> Result<Recorded<E>, Error> {
        let Recorded { id, key, stream_version, version, occurred_at, recorded_at, headers, event: () } = self.recorded;
        let event = decoded.map_err(|source| Error::Read { id, source })?;
        Ok(Recorded { id, key, stream_version, version, occurred_at, recorded_at, headers, event })
    }
}
