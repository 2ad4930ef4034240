//! The flags that say which parked events a command applies to.

use outbox_relay::Selection;
use outbox_runtime::EventId;

#[derive(clap::Args)]
pub struct Choice {
    /// The events' ids
    #[arg(
        required_unless_present = "all",
        conflicts_with = "all",
        value_name = "ID"
    )]
    ids: Vec<EventId>,
    /// Every parked event
    #[arg(long)]
    all: bool,
    /// Show what would be done, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl Choice {
    pub fn selection(&self) -> Selection {
        if self.all {
            Selection::All
        } else {
            Selection::Ids(self.ids.clone())
        }
    }
}

pub fn event_id(text: &str) -> Result<EventId, &'static str> {
    text.parse()
        .map_err(|_| "an event's id is a UUID, as in its `ce-id` header; for a key, use --key")
}
