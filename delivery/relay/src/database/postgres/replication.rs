//! The streaming replication protocol, for a logical slot.

use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::{Buf, BufMut};
use postgres_protocol::message::frontend::{self, CopyData};

use crate::database::cdc::{Setup, WalConnection, WalMessage};
use crate::error::Error;
use crate::postgres_client::Connector;
use crate::postgres_client::wire::{Connection, Fault};

/// The SQLSTATE when another relay has a slot of that name.
const IN_USE: &str = "42710";
/// PostgreSQL counts time from the year 2000.
const EPOCH: Duration = Duration::from_secs(946_684_800);

pub(super) struct ReplicationConnection(Connection);

#[async_trait]
impl WalConnection for ReplicationConnection {
    async fn start(&mut self, setup: &Setup) -> Result<bool, Error> {
        match self
            .start_replication(&setup.slot, &setup.publication)
            .await
        {
            Err(fault) if fault.code() == Some(IN_USE) => Ok(false),
            started => started.map(|()| true).map_err(failed),
        }
    }

    async fn start_shared(&mut self) -> Result<(), Error> {
        let slot = format!("outbox_tenants_{}", uuid::Uuid::now_v7().simple());
        let started = self.start_replication(&slot, "outbox_tenants");
        started.await.map_err(failed)
    }

    async fn receive(&mut self) -> Result<Option<WalMessage>, Error> {
        self.next_message().await.map_err(failed)
    }

    async fn confirm(&mut self, position: u64, wants_reply: bool) -> Result<(), Error> {
        self.send_status(position, wants_reply)
            .await
            .map_err(failed)
    }
}

impl ReplicationConnection {
    pub async fn open(connector: &Connector, patience: Duration) -> Result<Self, Error> {
        let patience = patience.as_millis().to_string();
        connector
            .connect(&[
                ("replication", "database"),
                ("wal_sender_timeout", &patience),
                // The first applies only once the stream has started.
                ("idle_session_timeout", &patience),
            ])
            .await
            .map(Self)
    }

    /// The names must need no quoting.
    async fn start_replication(&mut self, slot: &str, publication: &str) -> Result<(), Fault> {
        let create = format!(
            "CREATE_REPLICATION_SLOT {slot} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'nothing')"
        );
        self.0.query(&create).await?;
        let command = format!(
            "START_REPLICATION SLOT {slot} LOGICAL 0/0 (proto_version '1', publication_names '{publication}')"
        );
        self.0
            .send(|message| frontend::query(&command, message))
            .await?;
        if self.0.receive().await?.0 == b'W' {
            Ok(())
        } else {
            Err(Fault::Protocol)
        }
    }

    async fn next_message(&mut self) -> Result<Option<WalMessage>, Fault> {
        let (b'd', mut body) = self.0.receive().await? else {
            return Ok(None);
        };
        match body.try_get_u8()? {
            // Two positions and a time come first.
            b'w' if body.len() >= 24 => Ok(Some(WalMessage::Data(body.slice(24..)))),
            b'k' => {
                let (wal_end, _time, wants_reply) = (
                    body.try_get_u64()?,
                    body.try_get_u64()?,
                    body.try_get_u8()? != 0,
                );
                Ok(Some(WalMessage::Keepalive {
                    wal_end,
                    wants_reply,
                }))
            }
            _ => Err(Fault::Protocol),
        }
    }

    async fn send_status(&mut self, position: u64, wants_reply: bool) -> Result<(), Fault> {
        let now = (SystemTime::UNIX_EPOCH + EPOCH)
            .elapsed()
            .unwrap_or_default();
        let mut status = vec![b'r'];
        // Written, flushed and applied.
        [position; 3]
            .into_iter()
            .for_each(|position| status.put_u64(position));
        status.put_u64(now.as_micros().try_into().unwrap_or_default());
        status.put_u8(wants_reply.into());
        self.0
            .send(|message| CopyData::new(status.as_slice()).map(|data| data.write(message)))
            .await
    }
}

fn failed(fault: Fault) -> Error {
    Error::Database {
        cause: format!("replication: {fault}"),
        error: Some(fault.into_database_error()),
    }
}
