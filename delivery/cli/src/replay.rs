//! `outbox replay`.

use std::io::{self, Write};
use std::time::SystemTime;

use outbox_relay::Replay;

use crate::database::Database;
use crate::failure::Failure;
use crate::output::{events, progress_bar};
use crate::settings::Configured;
use crate::target::Target;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("choice").required(true).multiple(true))]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// The event with this id
    #[arg(long, group = "choice", value_parser = crate::choice::event_id)]
    id: Option<outbox_runtime::EventId>,
    /// The same as --id
    #[arg(group = "choice", conflicts_with = "id", value_parser = crate::choice::event_id, value_name = "ID")]
    event: Option<outbox_runtime::EventId>,
    /// Events that occurred at or after this: an RFC 3339 time, or so long ago, such as 2h
    #[arg(long, group = "choice", value_parser = time, value_name = "TIME")]
    since: Option<SystemTime>,
    /// Events that occurred before this
    #[arg(long, group = "choice", value_parser = time, value_name = "TIME")]
    until: Option<SystemTime>,
    /// Events of this name
    #[arg(long = "type", group = "choice", value_name = "NAME")]
    event_type: Option<String>,
    /// Events of this aggregate
    #[arg(long, group = "choice")]
    aggregate: Option<String>,
    /// Events with this partition key
    #[arg(long, group = "choice")]
    key: Option<String>,
    /// Every retained event
    #[arg(long, group = "choice")]
    all: bool,
    /// Count the events, and send nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn time(text: &str) -> Result<SystemTime, &'static str> {
    let ago = || SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
    let exact = outbox_runtime::__private::parse_time(text);
    exact
        .or_else(ago)
        .ok_or("write a time such as 2026-03-03T10:00:00Z, or an age such as 2h")
}

pub async fn run(
    database: &Database,
    arguments: Arguments,
    configured: &Configured,
) -> Result<(), Failure> {
    let mut replay = Replay::new(database.connect().await?);
    replay = arguments
        .id
        .or(arguments.event)
        .into_iter()
        .fold(replay, Replay::id);
    replay = arguments.since.into_iter().fold(replay, Replay::since);
    replay = arguments.until.into_iter().fold(replay, Replay::until);
    replay = arguments
        .event_type
        .into_iter()
        .fold(replay, Replay::event_type);
    replay = arguments
        .aggregate
        .into_iter()
        .fold(replay, Replay::aggregate);
    replay = arguments.key.into_iter().fold(replay, Replay::key);
    replay = arguments.target.topic.iter().fold(replay, Replay::topic);
    replay = arguments.target.source.iter().fold(replay, Replay::source);
    let count = replay.count().await?;
    if count == 0 {
        return Err(Failure::Check(
            "no retained event matches: only a relay with --retain keeps delivered events"
                .to_owned(),
        ));
    }
    if arguments.dry_run {
        return Ok(writeln!(io::stdout(), "Would replay {}.", events(count))?);
    }
    let bar = progress_bar(Some(count));
    // A destination on the command line is the only one that is meant.
    let routes = arguments
        .target
        .routes(configured, !arguments.target.is_on_command_line(configured))?;
    let sent = replay
        .run_routes(routes, |read| bar.set_position(read))
        .await?;
    bar.finish_and_clear();
    for (destination, sent) in &sent {
        // Standard output may be the destination.
        writeln!(io::stderr(), "Replayed {} to {destination}.", events(*sent))?;
    }
    if sent.iter().all(|(_, sent)| *sent == 0) {
        return Err(Failure::Check(
            "no route takes the aggregates of these events".to_owned(),
        ));
    }
    Ok(())
}
