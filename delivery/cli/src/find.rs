//! `outbox find`.

use std::io::{self, Write};

use outbox_relay::{EventState, FoundEvent, Search};
use outbox_runtime::EventId;
use serde_json::json;

use crate::database::Database;
use crate::failure::Failure;
use crate::output::{self, Format, events, plain};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Arguments {
    /// The event's id
    #[arg(group = "subject", value_parser = crate::choice::event_id)]
    id: Option<EventId>,
    /// A partition key
    #[arg(long, group = "subject")]
    key: Option<String>,
    /// The key's aggregate [default: any]
    #[arg(long, conflicts_with = "id")]
    aggregate: Option<String>,
    /// Show the payloads too
    #[arg(long)]
    payload: bool,
    /// The most events from each table: the first that wait, and the last that are over
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=1000))]
    limit: u32,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub async fn run(database: &Database, arguments: Arguments) -> Result<(), Failure> {
    let search = match arguments.id {
        Some(id) => Search::id(id),
        None => Search::key(
            arguments.key.unwrap_or_default(),
            arguments.aggregate.as_deref(),
        ),
    }
    .limit(arguments.limit);
    let search = if arguments.payload {
        search.with_payloads()
    } else {
        search
    };
    let found = database.connect().await?.find(&search).await?;

    let mut unknown = Vec::new();
    if found.is_empty() {
        unknown.push(
            "This database cannot tell whether it was delivered without --retain, cancelled, rolled back or never written.",
        );
    } else if arguments.id.is_none() {
        unknown.push(
            "Events that were delivered without --retain are not shown, nor those past --limit.",
        );
    }
    unknown.push("What a broker or a consumer with another database has done with an event is not known here.");
    let mut out = io::stdout().lock();
    match arguments.format {
        Format::Human => {
            found.iter().try_for_each(|event| write(&mut out, event))?;
            writeln!(out, "{}", unknown.join("\n"))?;
        }
        Format::Json => {
            let found = found.iter().map(|event| {
                let mut object = json!(event);
                object["next"] = explain(event).1.into();
                if let Some(Ok(payload)) = event.payload.as_deref().map(serde_json::from_str) {
                    object["payload"] = payload;
                }
                object
            });
            output::json(&json!({"events": found.collect::<Vec<_>>(), "unknown": unknown}))?;
        }
    }
    if found.is_empty() {
        return Err(Failure::Check(
            "no such event is in this database".to_owned(),
        ));
    }
    Ok(())
}

fn write(out: &mut impl Write, event: &FoundEvent) -> io::Result<()> {
    write!(out, "{}", event.id)?;
    if let (Some(name), Some(version), Some(aggregate), Some(key)) = (
        &event.event_type,
        event.version,
        &event.aggregate,
        &event.key,
    ) {
        write!(
            out,
            "  {}",
            plain(&format!("{name} v{version}, {aggregate} {key}"))
        )?;
    }
    let (place, next) = explain(event);
    writeln!(out, "\n  {}", plain(&place))?;
    for (label, text) in [
        ("reason", &event.reason),
        (
            "confirmed by",
            &Some(event.confirmed_by.join(", ")).filter(|names| !names.is_empty()),
        ),
        ("payload", &event.payload),
        ("next", &Some(next)),
    ] {
        text.iter()
            .try_for_each(|text| writeln!(out, "  {label}: {}", plain(text)))?;
    }
    writeln!(out)
}

/// Where it is, and what to do.
fn explain(event: &FoundEvent) -> (String, String) {
    let id = event.id;
    let [since, until] =
        [&event.since, &event.until].map(|time| time.as_deref().unwrap_or("an unknown time"));
    let consumer = event.consumer.as_deref().unwrap_or_default();
    let behind = event.behind.map_or_else(String::new, |first| {
        let state = if event.is_behind_parked {
            ", which is parked"
        } else {
            ""
        };
        format!(
            ", behind {} of its key from {first}{state}",
            events(event.ahead)
        )
    });
    let blocker = event.behind.filter(|_| event.is_behind_parked);
    let in_inbox = |id| {
        format!(
            "fix the cause, then `outbox inbox retry --consumer {consumer} {id}`, or discard it"
        )
    };
    let in_outbox = |id| format!("fix the cause, then `outbox dead retry {id}`, or discard it");
    match event.state {
        EventState::Scheduled => (
            format!("scheduled since {since}, and due at {until}"),
            "a relay enqueues it then; to cancel it, delete its row from outbox_scheduled"
                .to_owned(),
        ),
        EventState::Pending => (
            format!("pending since {since}{behind}"),
            blocker.map_or(
                "if it stays, `outbox status` shows whether a relay runs, and its error".to_owned(),
                in_outbox,
            ),
        ),
        EventState::Parked => (
            format!("parked since {since}, after the destination rejected it"),
            in_outbox(id),
        ),
        EventState::Discarded => (
            format!("discarded by an operator at {since}"),
            "it is not delivered; its copy is in outbox_discarded".to_owned(),
        ),
        EventState::Retained => (
            format!("delivered at {since}, and retained until {until}"),
            format!("to send it again, `outbox replay --to URL --id {id}`"),
        ),
        EventState::Claimed => (
            format!("claimed by the consumer {consumer} at {since}"),
            "nothing: it was handled".to_owned(),
        ),
        EventState::ConsumerWaiting => (
            format!("stored by the consumer {consumer} since {since}{behind}"),
            blocker.map_or("a running consumer tries it by itself".to_owned(), in_inbox),
        ),
        EventState::ConsumerParked => (
            format!("parked by the consumer {consumer} since {since}"),
            in_inbox(id),
        ),
        EventState::ConsumerNewer => (
            format!("parked by the consumer {consumer} since {since}, as a newer version"),
            "deploy a consumer that knows this version".to_owned(),
        ),
        _ => (
            format!("discarded for the consumer {consumer} at {since}"),
            "it is not handled; its copy is in outbox_inbox_discarded".to_owned(),
        ),
    }
}
