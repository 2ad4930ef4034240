//! The streams in `outbox_events`, read a bounded page at a time.

use outbox_runtime::__private::rows;
use outbox_runtime::__private::{key_hash, parse_time};
use outbox_runtime::Dialect;
use outbox_runtime::EventId;

use super::values::{parse, texts};
use super::{Database, sql};
use crate::error::Error;
use crate::recorded::{Recorded, Stored, Stream};

/// The limits of a page, which its statements repeat. It ends with the event that takes it to the size.
pub(crate) const PAGE_EVENTS: u64 = 1000;
const PAGE_BYTES: u64 = 4_000_000;

/// No stream gets this far, and a statement can add to it without an overflow.
pub(crate) const VERSION_LIMIT: u64 = 1 << 62;

impl Database<'_> {
    /// Inserts all of the rows or none, with one statement that a conflict does not fail. Says whether it has. Each row
    /// is as [`Row::parameters`](outbox_runtime::Row::parameters) gives it.
    pub async fn append(
        &mut self,
        stream: Stream<'_>,
        expected: u64,
        rows: Vec<[String; 8]>,
    ) -> Result<bool, Error> {
        let mut parameters = append_parameters(stream, expected);
        if let (true, [[id, _aggregate, _key, rest @ ..]]) =
            (self.is(Dialect::Postgres), rows.as_slice())
        {
            parameters.extend([id].into_iter().chain(rest).cloned());
            return Ok(self
                .0
                .execute(sql::postgres::APPEND_ONE, &parameters)
                .await?
                > 0);
        }
        parameters.push(serde_json::Value::from_iter(rows).to_string());
        Ok(if self.is(Dialect::Postgres) {
            !self
                .0
                .query(sql::postgres::APPEND_MANY, &parameters)
                .await?
                .is_empty()
        } else {
            self.0.execute(sql::sqlite::APPEND, &parameters).await? > 0
        })
    }

    /// Gives a position to every event that has committed, and returns the last.
    pub async fn head(&mut self) -> Result<u64, Error> {
        /// As both of PostgreSQL's statements have it.
        const BATCH: u64 = 5000;
        // SQLite's rows have their positions from the start.
        if self.is(Dialect::Sqlite) {
            let [last] = rows(self.0, sql::HEAD, &[])
                .await?
                .pop()
                .ok_or(Error::Damaged)?;
            return parse(&last);
        }
        let mut has_assigned_all = false;
        loop {
            let [last, without_position] = rows(self.0, sql::HEAD, &[])
                .await?
                .pop()
                .ok_or(Error::Damaged)?;
            if has_assigned_all || without_position == "0" {
                return parse(&last);
            }
            self.0.script(sql::postgres::ASSIGN_POSITIONS).await?;
            has_assigned_all = parse::<u64>(&without_position)? < BATCH;
        }
    }

    pub async fn stream_version(&mut self, stream: Stream<'_>) -> Result<u64, Error> {
        let [version] = rows(
            self.0,
            sql::STREAM_VERSION,
            &texts![stream.aggregate, stream.key],
        )
        .await?
        .pop()
        .ok_or(Error::Damaged)?;
        parse(&version)
    }

    /// Call it before a read that a write will follow. On SQLite, a transaction that has read cannot wait for the lock.
    pub async fn lock_for_writing(&mut self) -> Result<(), Error> {
        self.script_on(Dialect::Sqlite, sql::sqlite::LOCK_FOR_WRITING)
            .await
    }

    /// The stream's version, and one of these ids if it holds any.
    pub async fn find_ids(
        &mut self,
        stream: Stream<'_>,
        ids: &[EventId],
    ) -> Result<(u64, Option<EventId>), Error> {
        let ids: serde_json::Value = ids.iter().map(EventId::to_string).collect();
        let [version, id] = rows(
            self.0,
            sql::FIND_IDS,
            &texts![stream.aggregate, stream.key, ids],
        )
        .await?
        .pop()
        .ok_or(Error::Damaged)?;
        let id = (!id.is_empty()).then(|| parse(&id)).transpose()?;
        Ok((parse(&version)?, id))
    }

    /// A stream's events after a version, up to another.
    pub async fn stream_page(
        &mut self,
        stream: Stream<'_>,
        after: u64,
        last: u64,
    ) -> Result<Page, Error> {
        let page = Page::read(
            rows(
                self.0,
                sql::STREAM_PAGE,
                &page_parameters(stream, after, last),
            )
            .await?,
        )?;
        let is_whole = page
            .events
            .iter()
            .zip(1..)
            .all(|(event, number)| event.recorded.stream_version == after + number);
        if is_whole {
            Ok(page)
        } else {
            Err(Error::Damaged)
        }
    }

    /// The events after a position, up to another, of the streams that fall to one of so many workers.
    /// Every worker gets the notices of shreds.
    pub async fn log_page(
        &mut self,
        after: u64,
        last: u64,
        worker: u32,
        workers: u32,
    ) -> Result<Page, Error> {
        Page::read(
            rows(
                self.0,
                sql::LOG_PAGE,
                &texts![after, last, worker % workers, workers],
            )
            .await?,
        )
    }

    /// Of a stream's page, only what a plain fold needs.
    pub async fn payloads(
        &mut self,
        stream: Stream<'_>,
        after: u64,
        last: u64,
    ) -> Result<Payloads, Error> {
        let mut rows = rows(self.0, sql::PAYLOADS, &page_parameters(stream, after, last)).await?;
        let [count, text] = rows.pop().ok_or(Error::Damaged)?;
        Ok(Payloads {
            after: after.min(VERSION_LIMIT),
            count: parse(&count)?,
            text,
        })
    }
}

pub(crate) struct Page {
    pub events: Vec<Stored>,
    /// Whether a limit ended it.
    pub is_full: bool,
}

impl Page {
    fn read(rows: Vec<[String; 12]>) -> Result<Self, Error> {
        let (mut events, mut bytes) = (Vec::new(), 0);
        for row in rows {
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
                aggregate,
                key,
                stream_version: parse(&stream_version)?,
                version: parse(&version)?,
                occurred_at: parse_time(&occurred_at).ok_or(Error::Damaged)?,
                recorded_at: parse_time(&recorded_at).ok_or(Error::Damaged)?,
                headers: serde_json::from_str(&headers).map_err(|_| Error::Damaged)?,
                event: (),
            };
            events.push(Stored {
                recorded,
                event_type,
                payload,
                position: parse(&position)?,
            });
        }
        Ok(Self {
            is_full: events.len() as u64 >= PAGE_EVENTS || bytes >= PAGE_BYTES,
            events,
        })
    }
}

/// Each event is two fields, with record separators between all: its version in the stream, its own version and its
/// type, with spaces between them; and its JSON, unless that is large.
pub(crate) struct Payloads {
    after: u64,
    count: usize,
    text: String,
}

/// All that the decoder needs of an event.
pub(crate) struct Payload<'a> {
    pub event_type: &'a str,
    pub version: u32,
    pub json: &'a str,
}

impl Payloads {
    /// `None` if an event is large, missing or damaged: [`Database::stream_page`] then reads it, or says why not.
    pub fn split(&self) -> Option<Vec<Payload<'_>>> {
        let mut fields = self.text.split_terminator('\x1e');
        let mut payloads = Vec::with_capacity(self.count);
        for expected in (self.after + 1..).take(self.count) {
            let (stream_version, rest) = fields.next()?.split_once(' ')?;
            let (version, event_type) = rest.split_once(' ')?;
            let json = fields.next().filter(|json| !json.is_empty())?;
            (stream_version.parse() == Ok(expected)).then_some(())?;
            payloads.push(Payload {
                event_type,
                version: version.parse().ok()?,
                json,
            });
        }
        fields.next().is_none().then_some(payloads)
    }
}

/// What every statement for an append starts with: the aggregate, the key, the expected version and the shard.
fn append_parameters(Stream { aggregate, key }: Stream<'_>, expected: u64) -> Vec<String> {
    texts![aggregate, key, expected, key_hash(aggregate, key)].into()
}

fn page_parameters(stream: Stream<'_>, after: u64, last: u64) -> [String; 4] {
    let after = after.min(VERSION_LIMIT);
    texts![
        stream.aggregate,
        stream.key,
        after,
        last.min(after + PAGE_EVENTS)
    ]
}
