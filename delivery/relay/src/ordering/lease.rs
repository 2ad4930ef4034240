//! How relays share the 64 partitions, with the database as their only coordinator.
//!
//! Each relay has a row in `outbox_relays` with a bit for each partition that it holds. A relay takes only bits that no
//! live row has, and gives a partition up only when nothing of that partition is in flight. Order does not depend on
//! the leases: a relay that has lost its lease unawares sends duplicates, but still in each key's order.

use std::time::{Duration, Instant};

use uuid::Uuid;

use super::admission::Admission;
use crate::database::leases::{AT_REST, Claim, LeaseRequest, LeaseTable};
use crate::error::Error;
use crate::identity::Identity;
use crate::timer::Timer;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Activity {
    Working,
    Resting,
    /// It has yet to take its partitions again.
    Waking,
}

pub(crate) struct Lease {
    pub id: Uuid,
    pub renewals: Timer,
    name: String,
    length: Duration,
    pub admission: Admission,
    activity: Activity,
    held: u64,
    /// This relay's part of an even split.
    share: u64,
    started_at: Instant,
    asked_at: Instant,
    valid_until: Option<Instant>,
}

impl Lease {
    pub fn new(name: String, length: Duration, now: Instant) -> Self {
        let (id, renewals) = (Uuid::now_v7(), Timer::new(now));
        Self {
            id,
            renewals,
            name,
            length,
            admission: Admission::default(),
            activity: Activity::Working,
            held: 0,
            share: 0,
            started_at: now,
            asked_at: now,
            valid_until: None,
        }
    }

    /// The partitions to publish now.
    pub fn partitions(&self, now: Instant) -> u64 {
        if self.is_valid(now) {
            self.held & self.share
        } else {
            0
        }
    }

    pub fn is_resting(&self) -> bool {
        self.activity == Activity::Resting
    }

    /// Whether it answers for the whole outbox without holding a partition.
    pub fn is_on_call(&self) -> bool {
        self.activity != Activity::Working
    }

    /// No renewal may be under way, since its answer would be taken for that of a long lease.
    pub fn rest(&mut self, now: Instant) {
        (self.activity, self.held, self.share) = (Activity::Resting, 0, 0);
        self.renewals.hurry(now);
    }

    pub fn wake(&mut self, now: Instant) {
        self.activity = Activity::Waking;
        self.renewals.hurry(now);
    }

    /// Whether no other relay has another destination.
    pub fn is_admitted(&self) -> bool {
        matches!(self.admission, Admission::Admitted)
    }

    /// What this relay waits for before it publishes anything.
    pub fn obstacle(&self) -> Option<String> {
        Some(format!("this relay waits {}", self.admission.obstacle()?))
    }

    /// Asks for this relay's share, and to keep the `busy` partitions for now. A standby has a share only if all
    /// relays are standbys.
    pub fn request(
        &mut self,
        busy: u64,
        is_standby: bool,
        trouble: Option<String>,
        destinations: &[Identity],
        now: Instant,
    ) -> LeaseRequest {
        self.asked_at = now;
        let wanted = self.share | busy & self.held;
        LeaseRequest {
            id: self.id,
            name: self.name.clone(),
            length: self.current_length(),
            uptime: now - self.started_at,
            wanted,
            is_standby: is_standby || self.is_resting() || self.obstacle().is_some(),
            trouble: trouble.or_else(|| Some(format!("any aggregate: {}", self.obstacle()?))),
            claim: self.admission.claim(destinations),
        }
    }

    /// Fails if a live relay has another destination.
    pub fn renewed(
        &mut self,
        table: &LeaseTable,
        destinations: &[Identity],
        now: Instant,
    ) -> Result<(), Error> {
        let id = self.id.to_string();
        // Another relay may have started while this one had no lease.
        if self.is_admitted() && !self.is_valid(now) {
            self.admission = Admission::Claiming;
        }
        let others = table.relays.iter().filter(|relay| relay.id != id);
        let reviewed = self.admission.review(destinations, others);
        if !self.is_admitted() {
            self.activity = Activity::Working;
            (self.held, self.share) = (0, 0);
            self.renewals.succeeded(now + Duration::from_millis(100));
            return reviewed;
        }
        if self.is_resting() {
            self.valid_until = Some(self.asked_at + self.current_length());
            self.renewals.succeeded(now + self.current_length() / 10);
            return Ok(());
        }

        let claiming = table
            .relays
            .iter()
            .filter(|relay| !matches!(relay.claim, Claim::Withdrawn));
        let all_stand_by = claiming.clone().all(|relay| relay.is_standby);
        let working: Vec<_> = claiming
            .filter(|relay| all_stand_by || !relay.is_standby)
            .collect();
        let dealt = (0..64).zip(working.iter().cycle());
        let share = dealt
            .filter(|(_, relay)| relay.id == id)
            .fold(0, |mask, (partition, _)| mask | 1 << partition);
        self.held = table
            .relays
            .iter()
            .find(|relay| relay.id == id)
            .map_or(0, |relay| relay.partitions);

        if share == self.share {
            self.activity = Activity::Working;
        }
        let wait = if share != self.share {
            Duration::ZERO
        } else if share != self.held {
            self.length / 40
        } else {
            self.length / 10
        };
        (self.share, self.valid_until) = (share, Some(self.asked_at + self.length));
        self.renewals.succeeded(now + wait);
        Ok(())
    }

    fn current_length(&self) -> Duration {
        if self.is_resting() {
            self.length.max(AT_REST)
        } else {
            self.length
        }
    }

    fn is_valid(&self, now: Instant) -> bool {
        self.valid_until.is_some_and(|until| now < until)
    }
}
