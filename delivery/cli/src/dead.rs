//! `outbox dead`.

use std::io::{self, Write};

use outbox_relay::{DeadEvent, Error, Outbox, Selection};

use crate::choice::Action;
use crate::database::Database;
use crate::failure::Failure;
use crate::output::{self, Format, plain};

#[derive(serde::Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    event: &'a DeadEvent,
    payload: &'a serde_json::value::RawValue,
}

pub async fn run(database: &Database, action: Action) -> Result<(), Failure> {
    let (outbox, out) = (database.connect().await?, &mut io::stdout());
    let (choice, discard_reason) = match action {
        Action::List { format, limit } => {
            let dead = outbox.dead(&Selection::All, limit).await?;
            return Ok(match format {
                Format::Json => output::json(&dead),
                Format::Human if dead.is_empty() => writeln!(out, "No event is parked."),
                Format::Human => write_list(out, &dead, outbox.count_dead(&Selection::All).await?),
            }?);
        }
        Action::Show { id, format } => {
            let (dead, payload) = (
                outbox.dead(&Selection::Ids(vec![id]), 1).await?,
                outbox.dead_payload(id).await?,
            );
            if let (Format::Json, [event]) = (format, dead.as_slice()) {
                return Ok(output::json(&Shown {
                    event,
                    payload: serde_json::from_str(&payload).map_err(io::Error::from)?,
                })?);
            }
            write_list(out, &dead, 1)?;
            return Ok(writeln!(out, "    payload: {}", plain(&payload))?);
        }
        Action::Retry(ref choice) => (choice, None),
        Action::Discard {
            ref choice,
            ref reason,
        } => (choice, Some(reason)),
    };
    let selection = choice.selection();
    let count = match (discard_reason, choice.dry_run) {
        (Some(_), true) => outbox.count_discardable(&selection).await?,
        (Some(reason), false) => outbox.discard(&selection, reason).await?,
        (None, true) => outbox.count_dead(&selection).await?,
        (None, false) => outbox.retry(&selection).await?,
    };
    action.report(count, "outbox_discarded")?;
    if choice.dry_run {
        write_selection(out, &outbox, &selection, count).await?;
    }
    Ok(())
}

async fn write_selection(
    out: &mut impl Write,
    outbox: &Outbox,
    selection: &Selection,
    count: u64,
) -> Result<(), Failure> {
    let Selection::Ids(ids) = selection else {
        return Ok(write_list(out, &outbox.dead(selection, 100).await?, count)?);
    };
    for &id in ids {
        match outbox.dead(&Selection::Ids(vec![id]), 100).await {
            Err(Error::NotParked { .. }) => writeln!(out, "  {id}  pending")?,
            dead => write_list(out, &dead?, 0)?,
        }
    }
    Ok(())
}

pub fn write_list(out: &mut impl Write, dead: &[DeadEvent], total: u64) -> io::Result<()> {
    for event in dead {
        let DeadEvent {
            id,
            aggregate,
            version,
            parked_at,
            waiting,
            ..
        } = event;
        writeln!(
            out,
            "  {id}  {} v{version}, {aggregate} {}",
            plain(&event.event_type),
            plain(&event.key)
        )?;
        writeln!(
            out,
            "    parked at {parked_at}, with {waiting} waiting behind it: {}",
            plain(&event.error)
        )?;
    }
    output::write_rest(out, dead.len(), total)
}
