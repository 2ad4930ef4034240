//! `outbox inbox`.

use std::io::{self, Write};

use outbox_relay::{InboxContent, InboxEvent, Outbox, Selection};
use serde_json::value::RawValue;

use crate::choice::Action;
use crate::database::Database;
use crate::failure::Failure;
use crate::output::{self, Format, age, plain, plain_bytes};

#[derive(clap::Args)]
pub struct Arguments {
    // clap cannot require a global flag.
    /// Its handler's NAME. Only `list` can do without
    #[arg(long, global = true, value_name = "NAME")]
    consumer: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Parked(Action),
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
    if let Command::Parked(Action::List { format, limit }) = arguments.command {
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
    let Command::Parked(action) = arguments.command else {
        let gaps = inbox.accept_gaps().await?;
        if gaps.is_empty() {
            writeln!(out, "It has not stopped at a gap.")?;
        }
        return Ok(gaps
            .iter()
            .try_for_each(|gap| writeln!(out, "Accepted that {}.", plain(gap)))?);
    };
    let (choice, discard_reason) = match &action {
        Action::List { .. } => return Ok(()),
        Action::Show { id, format } => {
            let (event, content) = inbox.show(*id).await?;
            return Ok(show(out, event, &content, *format)?);
        }
        Action::Retry(choice) => (choice, None),
        Action::Discard { choice, reason } => (choice, Some(reason)),
    };
    let selection = choice.selection();
    let count = match discard_reason {
        _ if choice.dry_run => inbox.count(&selection).await?,
        Some(reason) => inbox.discard(&selection, reason).await?,
        None => inbox.retry(&selection).await?,
    };
    action.report(count, "outbox_inbox_discarded")?;
    if choice.dry_run {
        write_list(out, &inbox.events(&selection, 100).await?, count)?;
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
