//! What `dead` and `inbox` can do, and to which parked events.

use std::io::{self, Write};

use outbox_relay::Selection;
use outbox_runtime::EventId;

use crate::output::{Format, events};

#[derive(clap::Subcommand)]
pub enum Action {
    /// List parked events, oldest first
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        /// The most to list
        #[arg(long, default_value_t = 1000)]
        limit: u32,
    },
    /// Show one parked event, with its payload
    Show {
        id: EventId,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Have parked events tried again, in their old places
    Retry(Choice),
    /// Give up on parked events, and let their keys go on. A copy is kept. `dead` also takes stuck pending events by id
    Discard {
        #[command(flatten)]
        choice: Choice,
        /// Why, kept with the copy
        #[arg(long, default_value = "no reason was given")]
        reason: String,
    },
}

impl Action {
    /// Says what a retry or a discard has done to so many events, or would do. `copies` is the table of discarded ones.
    pub fn report(&self, count: u64, copies: &str) -> io::Result<()> {
        let (out, events) = (&mut io::stdout(), events(count));
        match self {
            Self::Retry(choice) if choice.dry_run => writeln!(out, "Would retry {events}."),
            Self::Discard { choice, .. } if choice.dry_run => {
                writeln!(out, "Would discard {events}.")
            }
            Self::Retry(_) => writeln!(out, "Queued {events} again."),
            Self::Discard { .. } => writeln!(out, "Discarded {events}; see {copies}."),
            Self::List { .. } | Self::Show { .. } => Ok(()),
        }
    }
}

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
