//! What has happened to an event.

use crate::database::find::{EventState, FoundEvent, Search, Subject};
use crate::error::Error;
use crate::outbox::Outbox;

impl Outbox {
    /// Each place in this database where the events are. It reads whole tables, and needs the right to read them all.
    ///
    /// An event that was delivered without [retention](crate::Relay::retain), or cancelled, leaves no trace but a
    /// consumer's claim. A claim has no key, so it is found only by an id.
    #[doc(hidden)]
    pub async fn find(&self, search: &Search) -> Result<Vec<FoundEvent>, Error> {
        self.require_scheduled().await?;
        let mut found = self.database.find(search).await?;
        let ids: Vec<_> = match search.subject {
            Subject::Id(id) => vec![id],
            Subject::Key { .. } => found.iter().map(|event| event.id).collect(),
        };
        let confirmations = match self.database.confirmations_of(&ids).await {
            Err(error) if error.is_about_a_name() => Vec::new(),
            confirmations => confirmations?,
        };
        for event in found
            .iter_mut()
            .filter(|event| matches!(event.state, EventState::Pending | EventState::Parked))
        {
            let own = confirmations.iter().filter(|one| one.id == event.id);
            event.confirmed_by = own.map(|one| one.name.clone()).collect();
        }
        found.extend(self.database.claims(&ids).await?);
        Ok(found)
    }
}
