//! The replication connection, which reads as fast as the server sends, however slow the destination is.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes, TryGetError};
use tokio::time::MissedTickBehavior;

use super::feed::Buffer;
use super::pgoutput::{Decoder, Progress};
use crate::database::cdc::{WalConnection, WalMessage};
use crate::error::Error;
use crate::message::{Load, Naming};
use crate::outbox::Outbox;

/// The server gives up on a frozen relay after this long, and the relay asks a silent server for a sign of life.
pub(super) const SILENCE: Duration = Duration::from_secs(10);
/// How long the creation of a slot may wait for open transactions before the relay tries again.
const SLOT_WAIT: Duration = Duration::from_secs(120);

pub(crate) struct Stream {
    pub outbox: Outbox,
    pub buffer: Arc<Buffer>,
    pub naming: Arc<Naming>,
    pub limit: Load,
}

impl Stream {
    /// Streams and reconnects until cancelled.
    pub async fn run(self) {
        let mut warned_at = None::<Instant>;
        loop {
            match self.attempt().await {
                Ok(()) => *self.buffer.trouble() = None,
                Err(error) => {
                    let was_connected = self.buffer.is_connected();
                    if was_connected || warned_at.is_none_or(|at| at.elapsed() > SILENCE) {
                        tracing::warn!(%error, "cannot read the WAL; reading the table meanwhile");
                        warned_at = Some(Instant::now());
                    }
                    *self.buffer.trouble() = Some(error.to_string());
                    self.buffer.interrupt(false);
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Returns `Ok` if another relay has the slot.
    async fn attempt(&self) -> Result<(), Error> {
        let setup = self.outbox.prepare_publication().await?;
        if setup.is_read() {
            return Ok(());
        }
        if setup.existing.is_some() {
            self.outbox.replication()?.drop_slot(&setup).await?;
            tracing::info!(
                slot = setup.slot,
                "dropped the slot that an earlier release has left"
            );
        }
        let mut replication = self.outbox.replication()?.connect(SILENCE).await?;
        // Events from before this connection are in the table, where a scan finds them.
        if !tokio::time::timeout(SLOT_WAIT, replication.start(&setup))
            .await
            .map_err(|_| failed("no answer"))??
        {
            return Ok(());
        }
        tracing::info!(
            slot = setup.slot,
            "reading the WAL, once the table has given what came before"
        );
        *self.buffer.trouble() = None;
        self.buffer.interrupt(true);
        let Err(error) = tokio::select! {
            ended = self.read(replication) => ended,
            ended = self.watch_publication() => ended,
        };
        Err(error)
    }

    async fn read(&self, replication: Box<dyn WalConnection>) -> Result<Infallible, Error> {
        let mut decoder = Decoder::new(Arc::clone(&self.naming), self.limit);
        follow(replication, |data| self.take_in(&mut decoder, data)).await
    }

    /// Decodes one message. Returns the WAL position after a commit, or 0 for any other message.
    fn take_in(&self, decoder: &mut Decoder, mut data: Bytes) -> Result<u64, TryGetError> {
        match data.first() {
            Some(b'B') => {
                let (_tag, _commit, _time) =
                    (data.try_get_u8()?, data.try_get_u64()?, data.try_get_u64()?);
                decoder.begin(data.try_get_u32()?);
            }
            Some(b'C') => {
                match decoder.commit() {
                    Some(messages) if messages.is_empty() => {}
                    Some(messages) => self.buffer.push(messages, self.limit),
                    None => self.buffer.interrupt(true),
                }
                let (_tag, _flags, _commit) =
                    (data.try_get_u8()?, data.try_get_u8()?, data.try_get_u64()?);
                return data.try_get_u64();
            }
            _ => {
                if decoder.read(data) == Progress::GivenUp {
                    self.buffer.delay();
                }
            }
        }
        Ok(0)
    }

    /// Notices a changed publication, after which the server may keep the stream open and send no events.
    async fn watch_publication(&self) -> Result<Infallible, Error> {
        loop {
            tokio::time::sleep(SILENCE).await;
            if self
                .outbox
                .cdc_setup()
                .await
                .is_ok_and(|setup| !setup.is_published)
            {
                return Err(failed("its publication was changed or dropped"));
            }
        }
    }
}

/// Reads and confirms until the stream fails. `take_in` returns the WAL position to confirm for a message, or 0.
pub(super) async fn follow(
    mut replication: Box<dyn WalConnection>,
    mut take_in: impl FnMut(Bytes) -> Result<u64, TryGetError>,
) -> Result<Infallible, Error> {
    let mut reports = tokio::time::interval(Duration::from_secs(1));
    reports.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut position, mut heard_at) = (0, Instant::now());
    loop {
        let must_report = tokio::select! {
            received = replication.receive() => {
                heard_at = Instant::now();
                let (reached, wants_reply) = match received? {
                    Some(WalMessage::Data(data)) => (take_in(data).map_err(failed)?, false),
                    Some(WalMessage::Keepalive { wal_end, wants_reply }) => (wal_end, wants_reply),
                    None => return Err(failed("the server has ended it")),
                };
                position = position.max(reached);
                wants_reply
            }
            _ = reports.tick() => true,
        };
        if must_report {
            let silence = heard_at.elapsed();
            let report =
                tokio::time::timeout(SILENCE, replication.confirm(position, silence > SILENCE))
                    .await;
            report
                .ok()
                .filter(|_| silence < 3 * SILENCE)
                .ok_or_else(|| failed("it has gone silent"))??;
        }
    }
}

fn failed(cause: impl Display) -> Error {
    Error::database(format_args!("replication: {cause}"))
}
