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
    pub has_synchronous_standby: bool,
}

impl Lease {
    pub fn new(name: String, length: Duration) -> Self {
        Self { id: uuid::Uuid::now_v7(), name, length, held: 0, share: 0, valid_until: None }
    }

    /// The partitions to publish now.
    pub fn partitions(&self, now: Instant) -> u64 {
        if self.valid_until.is_some_and(|until| now < until) { self.held & self.share } else { 0 }
    }

    /// Asks for this relay's share, and to keep the `busy` partitions for now. A relay on `standby` has a share only if
    /// all are.
    pub fn renew(
        &self,
        outbox: &Outbox,
        busy: u64,
        standby: bool,
        trouble: Option<&str>,
    ) -> impl Future<Output = Result<Renewal, Error>> + use<> {
        let (id, db) = (self.id.to_string(), &outbox.0);
        let sql = format!(
            "{lock} DELETE FROM outbox_relays WHERE abs({age}) * 1000 > lease_ms; \
             INSERT INTO outbox_relays (id, name, lease_ms, standby, trouble, renewed_at, partitions) \
             SELECT '{id}', {name}, {lease_ms}, {standby}, {trouble}, {now}, ({wanted}) & ~CAST(coalesce(sum(partitions), 0) AS bigint) \
             FROM outbox_relays WHERE id <> '{id}' ON CONFLICT (id) DO UPDATE \
             SET standby = excluded.standby, trouble = excluded.trouble, \
             renewed_at = excluded.renewed_at, partitions = excluded.partitions; \
             SELECT id, partitions, (SELECT max(version) FROM outbox_migrations), standby, {synchronous} \
             FROM outbox_relays ORDER BY id",
            lock = db.lock_leases(),
            age = db.age("renewed_at"),
            name = db.text(&self.name),
            lease_ms = self.length.as_millis(),
            trouble = trouble.map_or_else(|| "NULL".to_owned(), |trouble| db.text(trouble)),
            now = db.now(),
            synchronous = db.has_synchronous_standby(),
            wanted = (self.share | busy & self.held).cast_signed(),
        );
        let (outbox, asked_at) = (outbox.clone(), Instant::now());
        async move {
            let relays = outbox.run(Job::Write, sql).await?;
            let mine = relays.iter().find(|row| row.text(0) == id);
            let mine = mine.ok_or_else(|| Error::database("this relay's lease was not stored"))?;
            outbox.accept_version(mine.parse(2)?)?;
            let all_stand_by = relays.iter().all(|row| row.flag(3));
            let working: Vec<_> = relays.iter().filter(|row| all_stand_by || !row.flag(3)).collect();
            let is_mine = |partition: &usize| working[partition % working.len()].text(0) == id;
            let share = (0..64).filter(is_mine).fold(0, |mask, partition| mask | 1 << partition);
            let held = mine.parse::<i64>(1)?.cast_unsigned();
            Ok(Renewal { asked_at, held, share, has_synchronous_standby: mine.flag(4) })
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
