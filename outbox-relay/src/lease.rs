//! How relays share the 64 partitions, with the database as their only coordinator.
//!
//! Each relay has a row in `outbox_relays` with a bit for each partition that it holds. It can take only bits that
//! no live row has, and it gives one up only when that partition has nothing in flight. Order does not depend on
//! this: a relay that has lost its lease unawares sends duplicates, but each key's events still in order.

use std::time::{Duration, Instant};

use crate::database::Job;
use crate::{Error, Outbox};

pub(crate) struct Lease {
    id: uuid::Uuid,
    name: String,
    length: Duration,
    held: u64,
    /// This relay's part of an even split.
    share: u64,
    valid_until: Option<Instant>,
}

/// The database's answer to a renewal.
pub(crate) struct Renewal {
    asked_at: Instant,
    held: u64,
    share: u64,
}

impl Lease {
    pub fn new(name: String, length: Duration) -> Self {
        Self { id: uuid::Uuid::now_v7(), name, length, held: 0, share: 0, valid_until: None }
    }

    /// The partitions to publish now.
    pub fn partitions(&self, now: Instant) -> u64 {
        if self.valid_until.is_some_and(|until| now < until) { self.held & self.share } else { 0 }
    }

    /// Asks for this relay's share, and to keep the `busy` partitions for now.
    pub fn renew(
        &self,
        outbox: &Outbox,
        busy: u64,
        trouble: Option<&str>,
    ) -> impl Future<Output = Result<Renewal, Error>> + use<> {
        let (id, db) = (self.id.to_string(), &outbox.0);
        let sql = format!(
            "{lock} DELETE FROM outbox_relays WHERE abs({age}) * 1000 > lease_ms; \
             INSERT INTO outbox_relays (id, name, lease_ms, trouble, renewed_at, partitions) \
             SELECT '{id}', {name}, {lease_ms}, {trouble}, {now}, ({wanted}) & ~CAST(coalesce(sum(partitions), 0) AS bigint) \
             FROM outbox_relays WHERE id <> '{id}' ON CONFLICT (id) DO UPDATE \
             SET trouble = excluded.trouble, renewed_at = excluded.renewed_at, partitions = excluded.partitions; \
             SELECT id, partitions, (SELECT max(version) FROM outbox_migrations) FROM outbox_relays ORDER BY id",
            lock = db.lock_leases(),
            age = db.age("renewed_at"),
            name = db.text(&self.name),
            lease_ms = self.length.as_millis(),
            trouble = trouble.map_or_else(|| "NULL".to_owned(), |trouble| db.text(trouble)),
            now = db.now(),
            wanted = (self.share | busy & self.held).cast_signed(),
        );
        let (outbox, asked_at) = (outbox.clone(), Instant::now());
        async move {
            let relays = outbox.run(Job::Write, sql).await?;
            let mine = relays.iter().enumerate().find(|(_, row)| row.text(0) == id);
            let (rank, mine) = mine.ok_or_else(|| Error::database("this relay's lease was not stored"))?;
            outbox.accept_version(mine.parse(2)?)?;
            let share =
                (0..64).filter(|partition| partition % relays.len() == rank).fold(0, |mask, bit| mask | 1 << bit);
            Ok(Renewal { asked_at, held: mine.parse::<i64>(1)?.cast_unsigned(), share })
        }
    }

    /// Gives the time until the next renewal.
    pub fn renewed(&mut self, renewal: &Renewal) -> Duration {
        let changed = renewal.share != self.share;
        (self.held, self.share) = (renewal.held, renewal.share);
        self.valid_until = Some(renewal.asked_at + self.length);
        match () {
            () if changed => Duration::ZERO,
            () if self.held != self.share => self.length / 40,
            () => self.length / 10,
        }
    }

    /// Lets the others take over at their next renewal.
    pub async fn give_up(&self, outbox: &Outbox) -> Result<(), Error> {
        let sql = format!("{} DELETE FROM outbox_relays WHERE id = '{}'", outbox.0.lock_leases(), self.id);
        outbox.run(Job::Write, sql).await.map(drop)
    }
}
