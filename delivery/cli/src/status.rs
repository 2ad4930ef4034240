//! `outbox status`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

use outbox_relay::{Outbox, PendingEvent, Status};

use crate::database::{Database, for_each};
use crate::dead;
use crate::failure::Failure;
use crate::output::{self, Format, age, events, plain};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit 1 if an event has waited longer than this, such as 60s
    #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME")]
    max_age: Option<Duration>,
}

pub async fn run(database: &Database, arguments: &Arguments) -> Result<(), Failure> {
    let root = database.root().await?;
    let Some(tenants) = database.tenants(&root, false).await? else {
        let status = root.status().await?;
        match arguments.format {
            Format::Human => write(&mut io::stdout().lock(), &status)?,
            Format::Json => output::json(&status)?,
        }
        return check(&status, arguments.max_age);
    };
    let mut all = BTreeMap::new();
    let each = async |schema: &str, outbox: Outbox| {
        let status = outbox.status().await?;
        if arguments.format == Format::Human {
            write_line(&mut io::stdout().lock(), schema, &status)?;
        }
        check(
            all.entry(schema.to_owned()).or_insert(status),
            arguments.max_age,
        )
    };
    let (is_alone, outcome) = (tenants.len() == 1, for_each(tenants, each).await);
    match (arguments.format, all.values().next()) {
        (Format::Json, _) => output::json(&all)?,
        (Format::Human, Some(status)) if is_alone => write(&mut io::stdout().lock(), status)?,
        _ => {}
    }
    outcome
}

fn check(status: &Status, limit: Option<Duration>) -> Result<(), Failure> {
    if let Some(stopped) = status
        .consumers
        .iter()
        .flatten()
        .find(|one| !one.gaps.is_empty())
    {
        let name = plain(&stopped.name);
        return Err(Failure::Check(format!(
            "the consumer {name} has stopped at a gap: run `outbox inbox accept-gap --consumer {name}` to go on"
        )));
    }
    match limit {
        Some(limit) if status.oldest_age_seconds > limit.as_secs_f64() => {
            Err(Failure::Check(format!(
                "the oldest event has waited {}, past the limit of {}",
                age(status.oldest_age_seconds),
                humantime::format_duration(limit)
            )))
        }
        _ => Ok(()),
    }
}

fn write_line(out: &mut impl Write, schema: &str, status: &Status) -> io::Result<()> {
    let Status {
        pending,
        dead,
        relays,
        ..
    } = status;
    write!(out, "{}: {pending} pending, {dead} dead", plain(schema))?;
    if let Some(scheduled) = status.scheduled.as_ref().filter(|all| all.count > 0) {
        write!(out, ", {} scheduled", scheduled.count)?;
    }
    if pending + dead > 0 {
        write!(out, ", the oldest for {}", age(status.oldest_age_seconds))?;
    }
    match relays.iter().find_map(|relay| relay.error.as_ref()) {
        Some(error) => writeln!(out, "; cannot publish {}", plain(error)),
        None if relays.is_empty() => writeln!(out, "; no relay is running"),
        None => writeln!(out),
    }
}

fn write(out: &mut impl Write, status: &Status) -> io::Result<()> {
    write_events(out, status)?;
    write_scheduled(out, status)?;
    write_readers(out, status)?;
    write_consumers(out, status)
}

fn write_events(out: &mut impl Write, status: &Status) -> io::Result<()> {
    writeln!(
        out,
        "Pending: {}\nDead:    {}",
        events(status.pending),
        events(status.dead)
    )?;
    if status.pending + status.dead > 0 {
        writeln!(
            out,
            "Oldest:  {}\n\nBy type:",
            age(status.oldest_age_seconds)
        )?;
    }
    for kind in &status.types {
        writeln!(
            out,
            "  {} v{}: {}",
            plain(&kind.event_type),
            kind.version,
            kind.count
        )?;
    }
    if !status.next.is_empty() {
        writeln!(
            out,
            "\nNext for their keys; `outbox dead discard ID` gives up on one that is stuck:"
        )?;
    }
    for PendingEvent {
        id,
        age_seconds,
        event_type,
        aggregate,
        key,
        ..
    } in &status.next
    {
        writeln!(
            out,
            "  {id}  {}, {aggregate} {}, for {}",
            plain(event_type),
            plain(key),
            age(*age_seconds)
        )?;
    }
    if !status.parked.is_empty() {
        writeln!(
            out,
            "\nRejected, until `outbox dead retry` or `outbox dead discard`:"
        )?;
        dead::write_list(out, &status.parked, status.dead)?;
    }
    Ok(())
}

fn write_scheduled(out: &mut impl Write, status: &Status) -> io::Result<()> {
    let Some(scheduled) = &status.scheduled else {
        return writeln!(
            out,
            "\nScheduled events are not shown: this role lacks SELECT (due_at) ON outbox_scheduled."
        );
    };
    if let Some(first) = &scheduled.next_due_at {
        writeln!(
            out,
            "\nScheduled: {}, the first for {first}",
            events(scheduled.count)
        )?;
    }
    if scheduled.due > 0 {
        writeln!(
            out,
            "  due: {}, for up to {}",
            events(scheduled.due),
            age(scheduled.overdue_seconds)
        )?;
    }
    Ok(())
}

fn write_readers(out: &mut impl Write, status: &Status) -> io::Result<()> {
    writeln!(
        out,
        "\n{}",
        if status.relays.is_empty() {
            "No relay is running: start `outbox relay`."
        } else {
            "Relays:"
        }
    )?;
    for relay in &status.relays {
        writeln!(
            out,
            "  {}: {}, seen {} ago",
            plain(&relay.name),
            if relay.is_resting {
                "resting".to_owned()
            } else {
                format!("{} of 64 partitions", relay.partitions)
            },
            age(relay.seen_seconds_ago)
        )?;
        for destination in &relay.destinations {
            writeln!(out, "    to {}", plain(destination))?;
        }
        if let Some(error) = &relay.error {
            writeln!(out, "    cannot publish {}", plain(error))?;
        }
    }
    for grown in &status.grown_topics {
        writeln!(
            out,
            "\nThe topic {topic} has {} partitions, and its keys stay in the first {}. To use all, stop the relays, let its \
             consumers catch up, and run `outbox repartition {topic}`.",
            grown.available,
            grown.used,
            topic = plain(&grown.topic)
        )?;
    }
    if !status.projections.is_empty() {
        writeln!(out, "\nProjections:")?;
    }
    for projection in &status.projections {
        let state = if projection.building {
            "building, "
        } else {
            ""
        };
        writeln!(
            out,
            "  {} v{}: {state}{} behind",
            plain(&projection.name),
            projection.version,
            events(projection.lag)
        )?;
        if let Some(error) = &projection.error {
            writeln!(out, "    stuck: {}", plain(error))?;
        }
    }
    if let Some(slot) = &status.slot {
        writeln!(
            out,
            "\nThe slot {} keeps {} MiB of WAL.",
            slot.name,
            slot.retained_wal_bytes >> 20
        )?;
        if !slot.active {
            writeln!(
                out,
                "An earlier release has left it, and nobody reads it: run `outbox cdc remove`."
            )?;
        }
    }
    Ok(())
}

fn write_consumers(out: &mut impl Write, status: &Status) -> io::Result<()> {
    let Some(consumers) = &status.consumers else {
        return writeln!(
            out,
            "\nConsumers are not shown: this role lacks SELECT (consumer, state, parked_at) ON outbox_inbox_parked, or \
             SELECT on outbox_inbox_types or outbox_inbox_positions."
        );
    };
    if !consumers.is_empty() {
        writeln!(out, "\nConsumers; see `outbox inbox list`:")?;
    }
    for consumer in consumers {
        writeln!(
            out,
            "  {}: {} parked, {} waiting, the oldest for {}",
            plain(&consumer.name),
            consumer.parked,
            consumer.waiting,
            age(consumer.oldest_age_seconds)
        )?;
        for gap in &consumer.gaps {
            writeln!(out, "    stopped: {}", plain(gap))?;
        }
        for kind in &consumer.skipped {
            writeln!(
                out,
                "    skipped {} of {}: {}",
                plain(&kind.event_type),
                plain(&kind.aggregate),
                events(kind.count)
            )?;
        }
    }
    Ok(())
}
