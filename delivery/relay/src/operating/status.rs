//! What waits in an outbox, and why.

use outbox_runtime::__private::ProjectionStatus;
use serde::Serialize;

use crate::database::cdc::Slot;
use crate::database::dead::{DeadEvent, Selection};
use crate::database::inbox::ConsumerBacklog;
use crate::database::scheduled::ScheduledEvents;
use crate::database::schema::Presence;
use crate::database::status::{LiveRelay, PendingEvent, PendingType};
use crate::database::topics::GrownTopic;
use crate::error::Error;
use crate::outbox::Outbox;

/// The state of an outbox. As JSON, it is what `outbox status --format json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// Undelivered events, without the dead ones.
    pub pending: u64,
    /// Rejected events that wait for an operator.
    pub dead: u64,
    /// How long the oldest undelivered event, dead or not, has been in the outbox; 0 if there is none.
    pub oldest_age_seconds: f64,
    /// The oldest 20 dead events.
    pub parked: Vec<DeadEvent>,
    /// The next event of each of up to 10 keys, from the front of the queue. An event that is stuck ends up here.
    pub next: Vec<PendingEvent>,
    /// The undelivered events, dead or not, by type and version.
    pub types: Vec<PendingType>,
    /// The events that wait for their time. `None` if the role may not read `outbox_scheduled`.
    pub scheduled: Option<ScheduledEvents>,
    /// The relays whose lease has not run out.
    pub relays: Vec<LiveRelay>,
    /// The Kafka topics that have more partitions than the relays use.
    pub grown_topics: Vec<GrownTopic>,
    /// The replication slot of CDC mode, if there is one. One that nobody reads is from an earlier release.
    pub slot: Option<Slot>,
    /// The event store's projections.
    pub projections: Vec<ProjectionStatus>,
    /// The consumers in this database that have stored, skipped or missed events. `None` if the role may not read that.
    pub consumers: Option<Vec<ConsumerBacklog>>,
}

impl Outbox {
    /// Reads the whole outbox, so it takes longer with a large backlog.
    pub async fn status(&self) -> Result<Status, Error> {
        let parked = self.dead(&Selection::All, 20).await?;
        let backlog = self.database.backlog().await?;
        Ok(Status {
            pending: backlog.pending,
            dead: backlog.dead,
            oldest_age_seconds: backlog.oldest_age.as_secs_f64(),
            parked,
            next: self.database.next_events().await?,
            types: self.database.pending_types().await?,
            scheduled: match self.database.scheduled_table().await? {
                Presence::Missing => Some(ScheduledEvents::default()),
                Presence::Unreadable => None,
                Presence::Readable => Some(self.database.scheduled().await?),
            },
            relays: self.database.live_relays().await?,
            grown_topics: match self.database.grown_topics().await {
                Err(error) if error.is_about_a_name() => Vec::new(),
                topics => topics?,
            },
            slot: self.slot().await?,
            projections: self.database.projections().await?,
            consumers: self.consumers().await?,
        })
    }
}
