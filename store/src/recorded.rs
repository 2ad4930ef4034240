//! An event of a stream, before and after it is decoded.

use std::collections::BTreeMap;
use std::time::SystemTime;

use outbox_runtime::{DecodeError, EventId};

use crate::error::Error;

/// An event of a stream, upcast.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recorded<E> {
    /// Its id, which is also its id in the outbox.
    pub id: EventId,
    /// Its stream's aggregate.
    pub aggregate: String,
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
    /// The trace context, and those of its [`Command`](crate::Command).
    pub headers: BTreeMap<String, String>,
    /// The event, in this build's newest version.
    pub event: E,
}

/// The aggregate of the events that tell projections to forget. No user's aggregate can have this name.
pub(crate) const SHREDDED: &str = "$shredded";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Stream<'a> {
    pub aggregate: &'a str,
    pub key: &'a str,
}

pub(crate) struct Stored {
    pub recorded: Recorded<()>,
    pub event_type: String,
    pub payload: String,
    /// 0 while it has none.
    pub position: u64,
}

impl Stored {
    pub fn stream(&self) -> Stream<'_> {
        Stream {
            aggregate: &self.recorded.aggregate,
            key: &self.recorded.key,
        }
    }

    pub fn with<E>(self, decoded: Result<E, DecodeError>) -> Result<Recorded<E>, Error> {
        let Recorded {
            id,
            aggregate,
            key,
            stream_version,
            version,
            occurred_at,
            recorded_at,
            headers,
            event: (),
        } = self.recorded;
        let event = decoded.map_err(|source| Error::Read { id, source })?;
        Ok(Recorded {
            id,
            aggregate,
            key,
            stream_version,
            version,
            occurred_at,
            recorded_at,
            headers,
            event,
        })
    }
}
