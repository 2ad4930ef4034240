//! `outbox inbox`.

use std::io::{self, Write};

use outbox_relay::{ConsumerInbox, InboxContent, InboxEvent, Outbox, Selection};
use outbox_runtime::EventId;
use serde_json::value::RawValue;

use crate::choice::Choice;
use crate::database::Database;
use crate::failure::Failure;
use crate::output::{self, Format, age, events, plain, plain_bytes};

#[derive(clap::Args)]
pub struct Arguments {
    // clap cannot require a global flag.
    /// Its handler's NAME. Only `list` can do without
    #[arg(long, global = true, value_name = "NAME")]
    consumer: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the events that hold their key, oldest first
    List {
        #[arg(long, value_enum, default_value_t)]
        format: Format,
        /// The most to list
        #[arg(long, default_value_t = 1000)]
        limit: u32,
    },
    /// Show one parked event, with its headers and its payload
    Show {
        id: EventId,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Have the consumer try parked events again, with all their attempts
    Retry(Choice),
    /// Give up on parked events, and let their keys go on. A copy stays in the table outbox_inbox_discarded
    Discard {
        #[command(flatten)]
        choice: Choice,
        /// Why, kept with the copy
        #[arg(long, default_value = "no reason was given")]
        reason: String,
    },
    /// Have a consumer that has stopped at missing messages go on from the oldest that the broker has
    AcceptGap,
}

#[derive(serde::Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    event: &'a InboxEvent,
    headers: &'a [(String, String)],
    #[serde(flatten)]
    body: Body<'a>,
}

#[derive(serde::Serialize)]
enum Body<'a> {
    #[serde(rename = "payload")]
    Json(&'a RawValue),
    #[serde(rename = "payload_hex")]
    Other(String),
}

pub async fn run(database: &Database, arguments: Arguments) -> Result<(), Failure> {
    if let Action::List { format, limit } = arguments.action {
        return list(
            &database.connect().await?,
            arguments.consumer,
            format,
            limit,
        )
        .await;
    }
    let consumer = arguments.consumer.ok_or_else(|| {
        Failure::Usage(
            "no consumer is given: pass --consumer NAME; `outbox inbox list` names those that have parked events"
                .to_owned(),
        )
    })?;
    let (outbox, out) = (database.connect().await?, &mut io::stdout());
    let inbox = outbox.inbox(&consumer).await?;
    match arguments.action {
        Action::List { .. } => {}
        Action::AcceptGap => {
            let gaps = inbox.accept_gaps().await?;
            if gaps.is_empty() {
                writeln!(out, "It has not stopped at a gap.")?;
            }
            for gap in gaps {
                writeln!(out, "Accepted that {}.", plain(&gap))?;
            }
        }
        Action::Show { id, format } => {
            let (event, content) = inbox.show(id).await?;
            show(out, event, &content, format)?;
        }
        Action::Retry(choice) if choice.dry_run => rehearse(out, &inbox, "retry", &choice).await?,
        Action::Discard { choice, .. } if choice.dry_run => {
            rehearse(out, &inbox, "discard", &choice).await?
        }
        Action::Retry(choice) => {
            let count = inbox.retry(&choice.selection()).await?;
            writeln!(out, "Queued {} again.", events(count))?;
        }
        Action::Discard { choice, reason } => {
            let count = inbox.discard(&choice.selection(), &reason).await?;
            writeln!(
                out,
                "Discarded {}; see outbox_inbox_discarded.",
                events(count)
            )?;
        }
    }
    Ok(())
}

async fn list(
    outbox: &Outbox,
    chosen: Option<String>,
    format: Format,
    limit: u32,
) -> Result<(), Failure> {
    let (is_chosen, out, mut all) = (chosen.is_some(), &mut io::stdout(), Vec::new());
    let names = match chosen {
        Some(name) => vec![name],
        None => {
            let unseen = || {
                Failure::Usage(
                    "this role may not read the consumers' tables: run this as their owner"
                        .to_owned(),
                )
            };
            let consumers = outbox.consumers().await?.ok_or_else(unseen)?;
            consumers
                .into_iter()
                .filter(|one| one.parked > 0)
                .map(|one| one.name)
                .collect()
        }
    };
    let mut total = 0;
    for name in names {
        let inbox = outbox.inbox(&name).await?;
        let (parked, count) = (
            inbox.events(&Selection::All, limit).await?,
            inbox.count(&Selection::All).await?,
        );
        if format == Format::Human {
            if !is_chosen {
                writeln!(out, "{}:", plain(&name))?;
            }
            write_list(out, &parked, count)?;
        }
        total += count;
        all.extend(parked);
    }
    match (format, total) {
        (Format::Json, _) => output::json(&all)?,
        (Format::Human, 0) => writeln!(out, "No event is parked.")?,
        (Format::Human, _) => {}
    }
    Ok(())
}

async fn rehearse(
    out: &mut impl Write,
    inbox: &ConsumerInbox<'_>,
    verb: &str,
    choice: &Choice,
) -> Result<(), Failure> {
    let selection = choice.selection();
    let count = inbox.count(&selection).await?;
    writeln!(out, "Would {verb} {}.", events(count))?;
    Ok(write_list(
        out,
        &inbox.events(&selection, 100).await?,
        count,
    )?)
}

fn show(
    out: &mut impl Write,
    event: InboxEvent,
    content: &InboxContent,
    format: Format,
) -> io::Result<()> {
    let InboxContent { headers, payload } = content;
    if format == Format::Json {
        let body = serde_json::from_slice(payload)
            .map_or_else(|_| Body::Other(hex::encode(payload)), Body::Json);
        return output::json(&Shown {
            event: &event,
            headers,
            body,
        });
    }
    write_list(out, &[event], 1)?;
    for (name, value) in headers {
        writeln!(out, "    header {}: {}", plain(name), plain(value))?;
    }
    writeln!(out, "    payload: {}", plain_bytes(payload))
}

fn write_list(out: &mut impl Write, parked: &[InboxEvent], total: u64) -> io::Result<()> {
    for event in parked {
        let InboxEvent {
            id,
            version,
            state,
            attempts,
            waiting,
            ..
        } = event;
        let [name, aggregate, key, error] = [
            &event.event_type,
            &event.aggregate,
            &event.key,
            &event.error,
        ]
        .map(|text| plain(text));
        if name.is_empty() {
            writeln!(out, "  {id}  a message that is no event")?;
        } else {
            writeln!(out, "  {id}  {name} v{version}, {aggregate} {key}")?;
        }
        writeln!(
            out,
            "    {state} after {attempts} attempt{}, stored {} ago, with {waiting} waiting behind it: {error}",
            if *attempts == 1 { "" } else { "s" },
            age(event.age_seconds),
        )?;
    }
    output::write_rest(out, parked.len(), total)
}
