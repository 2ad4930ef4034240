//! Whether a consumer has claimed every event that was delivered for it.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use outbox_broker::error::printable;
use outbox_runtime::__private::format_time;

use super::inbox::ConsumerInbox;
use crate::database::history::{Condition, Table, Walk};
use crate::error::Error;
use crate::message::Message;
use crate::outbox::Outbox;

/// For the events that were on their way when the comparison began.
const PATIENCE: Duration = Duration::from_secs(2);

#[doc(hidden)]
#[derive(Default)]
pub struct Reconciled {
    /// Retained events of any type.
    pub retained: u64,
    /// Those of the consumer's types.
    pub compared: u64,
    /// Retained events that were delivered so long ago that their claims may be pruned.
    pub too_old: u64,
}

impl Outbox {
    /// Gives `missing` each retained event of the consumer's types that it has not claimed, in the order of delivery.
    #[doc(hidden)]
    pub async fn reconcile(
        &self,
        inbox: &ConsumerInbox<'_>,
        since: Option<SystemTime>,
        mut missing: impl FnMut(&Message),
    ) -> Result<Reconciled, Error> {
        self.check_version().await?;
        let (claims, consumer) = (&inbox.outbox.database, inbox.consumer);
        let mut types = claims.consumer_types().await?;
        types.retain(|one| one.consumer == consumer && one.kept_for.is_some());
        let kept_for = types.iter().filter_map(|one| one.kept_for).min().ok_or_else(|| {
            let problem = "has not said which types it reads: start it once with this release of outbox-consumer";
            Error::setting(format!("the consumer `{}`", printable(consumer)), problem)
        })?;
        let text = |time| {
            format_time(time)
                .ok_or_else(|| Error::setting("the time", "must be in the years 1 to 9999"))
        };
        let mut filter = vec![Condition::PositionAtMost(
            self.database.last_retained().await?,
        )];
        filter.extend(since.map(text).transpose()?.map(Condition::Since));
        let mut found = Reconciled {
            retained: self.database.count_retained(&filter).await?,
            ..Reconciled::default()
        };
        filter.push(Condition::DeliveredSince(text(
            SystemTime::now()
                .checked_sub(kept_for)
                .unwrap_or(UNIX_EPOCH),
        )?));
        found.too_old = found
            .retained
            .saturating_sub(self.database.count_retained(&filter).await?);

        let (mut walk, mut has_waited) = (Walk::new(Table::Retained, filter), false);
        while let Some(mut events) = walk.next(&*self.database, 0, &Arc::default()).await? {
            events.retain(|event| {
                types.iter().any(|one| {
                    one.event_type == event.event_type() && one.aggregate == event.aggregate()
                })
            });
            found.compared += events.len() as u64;
            while !events.is_empty() {
                let ids: Vec<_> = events.iter().map(Message::id).collect();
                let claimed = claims.claimed(consumer, &ids).await?;
                events.retain(|event| !claimed.contains(&event.id()));
                if events.is_empty() || std::mem::replace(&mut has_waited, true) {
                    break;
                }
                tokio::time::sleep(PATIENCE).await;
            }
            events.iter().for_each(&mut missing);
        }
        Ok(found)
    }
}
