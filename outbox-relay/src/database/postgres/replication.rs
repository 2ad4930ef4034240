//! The streaming replication protocol, for a logical slot.

use std::time::{Duration, SystemTime};

use bytes::{Buf, BufMut, Bytes};
use postgres_protocol::message::frontend::{self, CopyData};

use super::Connector;
use super::wire::{Connection, Fault};
use crate::Error;

/// PostgreSQL counts time from the year 2000.
const EPOCH: Duration = Duration::from_secs(946_684_800);

pub(crate) struct Replication(Connection);

pub(crate) enum Received {
    /// A message of pgoutput.
    Data(Bytes),
    Keepalive {
        wal_end: u64,
        wants_reply: bool,
    },
}

impl Replication {
    /// The server ends the connection if it hears nothing for the time of `patience`.
    pub async fn connect(connector: &Connector, patience: Duration) -> Result<Self, Error> {
        let patience = patience.as_millis().to_string();
        connector.connect(&[("replication", "database"), ("wal_sender_timeout", &patience)]).await.map(Self)
    }

    /// The names must need no quoting.
    pub async fn start(&mut self, slot: &str, publication: &str, from: &str) -> Result<(), Fault> {
        let command = format!(
            "START_REPLICATION SLOT {slot} LOGICAL {from} (proto_version '1', publication_names '{publication}')"
        );
        self.0.send(|message| frontend::query(&command, message)).await?;
        if self.0.receive().await?.0 == b'W' { Ok(()) } else { Err(Fault::Protocol) }
    }

    /// Gives `None` when the server has ended the stream. A call that is dropped loses nothing.
    pub async fn receive(&mut self) -> Result<Option<Received>, Fault> {
        let (b'd', mut body) = self.0.receive().await? else { return Ok(None) };
        match body.try_get_u8()? {
            // Two positions and a time come first.
            b'w' if body.len() >= 24 => Ok(Some(Received::Data(body.slice(24..)))),
            b'k' => {
                let (wal_end, _time, wants_reply) = (body.try_get_u64()?, body.try_get_u64()?, body.try_get_u8()? != 0);
                Ok(Some(Received::Keepalive { wal_end, wants_reply }))
            }
            _ => Err(Fault::Protocol),
        }
    }

    /// Lets the server recycle the WAL before `position`.
    pub async fn confirm(&mut self, position: u64, wants_reply: bool) -> Result<(), Fault> {
        let now = (SystemTime::UNIX_EPOCH + EPOCH).elapsed().unwrap_or_default();
        let mut status = vec![b'r'];
        // Written, flushed and applied.
        [position; 3].into_iter().for_each(|position| status.put_u64(position));
        status.put_u64(now.as_micros().try_into().unwrap_or_default());
        status.put_u8(wants_reply.into());
        self.0.send(|message| CopyData::new(status.as_slice()).map(|data| data.write(message))).await
    }
}
