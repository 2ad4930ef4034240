//! `outbox verify`.

use std::io::{self, Write};
use std::path::PathBuf;

use outbox_relay::StoredVersion;

use crate::database::Database;
use crate::failure::Failure;
use crate::output::{self, Format, events, plain, progress_bar};
use crate::schemas::Schemas;

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder that `cargo outbox generate` wrote for the build to deploy
    #[arg(long, value_name = "DIR")]
    schemas: PathBuf,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub async fn run(database: &Database, arguments: &Arguments) -> Result<(), Failure> {
    let (schemas, bar) = (Schemas::read(&arguments.schemas)?, progress_bar(None));
    let read = |event_type: &str, version, payload: &[u8]| {
        bar.inc(1);
        schemas.check(event_type, version, payload)
    };
    let versions = database.connect().await?.verify(read).await?;
    bar.finish_and_clear();
    let unreadable: u64 = versions
        .iter()
        .filter_map(|found| Some(found.unreadable.as_ref()?.count))
        .sum();
    match arguments.format {
        Format::Json => {
            output::json(&serde_json::json!({"unreadable": unreadable, "versions": versions}))?
        }
        Format::Human => versions
            .iter()
            .try_for_each(|found| write(&mut io::stdout(), found, &schemas))?,
    }
    if unreadable > 0 {
        return Err(Failure::Check(format!(
            "a build with these schemas cannot read {}",
            events(unreadable)
        )));
    }
    Ok(writeln!(
        io::stderr(),
        "Every event in this database fits these schemas."
    )?)
}

fn write(out: &mut impl Write, found: &StoredVersion, schemas: &Schemas) -> io::Result<()> {
    let StoredVersion {
        event_type,
        version,
        undelivered,
        retained,
        stored,
        ..
    } = found;
    let published = found
        .last_published_at
        .as_ref()
        .map_or("never published".to_owned(), |time| {
            format!("last published at {time}")
        });
    let scheduled = match found.scheduled {
        0 => String::new(),
        count => format!(" {count} scheduled,"),
    };
    let parked = match found.parked {
        0 => String::new(),
        count => format!(" {count} parked by consumers,"),
    };
    writeln!(
        out,
        "{} v{version}: {undelivered} undelivered,{scheduled}{parked} {retained} retained, {stored} in the store, {published}",
        plain(event_type)
    )?;
    match (&found.unreadable, schemas.reader(event_type, *version)) {
        (Some(first), _) => {
            writeln!(
                out,
                "  cannot read {}, such as {}: {}",
                events(first.count),
                first.id,
                first.reason
            )
        }
        (None, Err(reason)) => writeln!(
            out,
            "  warning: the broker may still hold some, and {reason}"
        ),
        (None, Ok(_)) => Ok(()),
    }
}
