//! `outbox reconcile`.

use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use outbox_relay::{Message, Outbox};
use outbox_runtime::__private::{format_time, parse_time};
use outbox_runtime::EventId;

use crate::database::Database;
use crate::failure::Failure;
use crate::output::{events, plain};

#[derive(clap::Args)]
pub struct Arguments {
    /// Its handler's NAME
    #[arg(long, value_name = "NAME")]
    consumer: String,
    /// The consumer's own database
    #[arg(
        long,
        env = "OUTBOX_CONSUMER_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    consumer_url: String,
    /// Only events that occurred at or after this: an RFC 3339 time, or so long ago, such as 1d
    #[arg(long, value_parser = crate::replay::time, value_name = "TIME")]
    since: Option<SystemTime>,
}

/// All that is kept of the missing events, however many there are.
struct Missing {
    count: u64,
    first: EventId,
    earliest: SystemTime,
    latest: SystemTime,
}

pub async fn run(database: &Database, arguments: &Arguments) -> Result<(), Failure> {
    let (producer, own) = (
        database.connect().await?,
        Outbox::connect(&arguments.consumer_url).await?,
    );
    let (inbox, name) = (
        own.inbox(&arguments.consumer).await?,
        plain(&arguments.consumer),
    );
    let (mut out, mut missing, mut written) =
        (io::BufWriter::new(io::stdout()), None::<Missing>, Ok(()));
    let list = |event: &Message| {
        let (id, time) = (
            event.id(),
            parse_time(event.time()).unwrap_or(SystemTime::UNIX_EPOCH),
        );
        let all = missing.get_or_insert(Missing {
            count: 0,
            first: id,
            earliest: time,
            latest: time,
        });
        (all.count, all.earliest, all.latest) =
            (all.count + 1, all.earliest.min(time), all.latest.max(time));
        let [kind, aggregate, key] =
            [event.event_type(), event.aggregate(), event.key()].map(plain);
        if written.is_ok() {
            written = writeln!(
                out,
                "  {id}  {kind} v{}, {aggregate} {key}, at {}",
                event.version(),
                event.time()
            );
        }
    };
    let found = producer.reconcile(&inbox, arguments.since, list).await?;
    written?;
    if found.retained == 0 {
        return Err(Failure::Usage(
            "no retained event matches: only a relay with --retain keeps delivered events"
                .to_owned(),
        ));
    }
    if found.too_old > 0 {
        writeln!(
            out,
            "Left out {} that the consumer's `keep_claims` no longer covers.",
            events(found.too_old)
        )?;
    }
    let backlog = own
        .consumers()
        .await?
        .into_iter()
        .flatten()
        .find(|one| one.name == arguments.consumer);
    if let Some(stored @ 1..) = backlog.map(|one| one.parked + one.waiting) {
        writeln!(
            out,
            "{name} has stored {} for later: see `outbox inbox list --consumer {name}`.",
            events(stored)
        )?;
    }
    let Some(missing) = missing else {
        writeln!(
            out,
            "{name} has missed none of {} of its types.",
            events(found.compared)
        )?;
        return Ok(out.flush()?);
    };
    writeln!(
        out,
        "To send them again, run this with the relay's settings. Consumers drop those that they have had."
    )?;
    writeln!(out, "outbox replay {}", missing.choice())?;
    out.flush()?;
    Err(Failure::Check(format!(
        "{name} has not claimed {} of {}",
        missing.count,
        events(found.compared)
    )))
}

impl Missing {
    fn choice(&self) -> String {
        if self.count == 1 {
            return format!("--id {}", self.first);
        }
        // SQLite compares times to the millisecond.
        let [since, until] = [self.earliest, self.latest + Duration::from_millis(2)]
            .map(|time| format_time(time).unwrap_or_default());
        format!("--since {since} --until {until}")
    }
}
