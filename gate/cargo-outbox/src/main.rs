//! `cargo outbox`: writes the schemas of a workspace's events, and blocks the edits that would break them.

mod command;
mod conflict;
mod consumers;
mod discover;
mod error;
mod export;
mod files;
mod gate;
mod generate;
mod git;
mod markers;
mod producers;
mod progress;
mod released;
mod report;
mod rewrite;
mod side;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use outbox_contract::compatibility::Compatibility;

use crate::discover::{BuildOptions, Workspace};
use crate::report::Format;

/// Schemas recurse, within stated limits, further than a main thread's stack allows.
const STACK_BYTES: usize = 256 << 20;

/// Writes the schemas of your events, and blocks the edits that would break them.
#[derive(Parser)]
#[command(
    bin_name = "cargo outbox",
    version,
    after_help = "Exits with 0 when safe, 1 on a breaking finding or stale output, and 2 when it could not run."
)]
enum Command {
    /// Write a schema under `schemas/` for every event in the workspace
    Generate(BuildOptions),
    /// Fail if the schemas are stale, or break those of the baseline commit
    Check {
        /// Compare with the merge base of this ref [default: the base that CI names, or the main branch; on it, the commit before the last change]
        #[arg(long, value_name = "REF")]
        against: Option<String>,
        /// Only check that the structs here read what this producer writes: give its repository or its schemas' folder
        #[arg(long, value_name = "DIR", conflicts_with = "against")]
        producer: Vec<PathBuf>,
        #[command(flatten)]
        judging: Judging,
        #[command(flatten)]
        build: BuildOptions,
    },
    /// Turn an edit that breaks events into their next versions, with the conversions
    Bump {
        #[command(flatten)]
        options: command::bump::Options,
        #[command(flatten)]
        build: BuildOptions,
    },
    /// Stop writing an event's oldest version, and one release later remove it
    Retire {
        #[command(flatten)]
        options: command::retire::Options,
        #[command(flatten)]
        build: BuildOptions,
    },
    /// Compare two schema files, or two folders of them, with no Rust build
    Diff {
        /// The released file or folder
        old: PathBuf,
        /// The edited one
        new: PathBuf,
        #[command(flatten)]
        judging: Judging,
    },
    /// Write readers for other repositories and languages, AsyncAPI or a catalogue from the schemas, with no Rust build
    Export(command::export::Options),
}

#[derive(clap::Args)]
struct Judging {
    /// What must keep working, for events that do not say so themselves
    #[arg(long, default_value = "full")]
    compatibility: CompatibilityFlag,
    /// How to print the findings
    #[arg(long, default_value = "human")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CompatibilityFlag {
    /// Each side reads what the other writes
    Full,
    /// New code reads what old code wrote
    Backward,
    /// Old code reads what new code writes
    Forward,
}

impl From<CompatibilityFlag> for Compatibility {
    fn from(flag: CompatibilityFlag) -> Self {
        match flag {
            CompatibilityFlag::Full => Self::Full,
            CompatibilityFlag::Backward => Self::Backward,
            CompatibilityFlag::Forward => Self::Forward,
        }
    }
}

fn main() -> ExitCode {
    // Cargo passes the subcommand's name first.
    let arguments = std::env::args_os()
        .enumerate()
        .filter(|(index, argument)| (*index, argument.to_str()) != (1, Some("outbox")));
    let command = Command::parse_from(arguments.map(|(_, argument)| argument));
    let worker = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(|| run(command));
    match worker.map(std::thread::JoinHandle::join) {
        Ok(Ok(Ok((output, passed)))) => {
            // A closed pipe does not change the verdict.
            let _ = std::io::stdout().write_all(output.as_bytes());
            return ExitCode::from(u8::from(!passed));
        }
        Ok(Ok(Err(error))) => {
            eprintln!(
                "error: {}",
                error
                    .to_string()
                    .lines()
                    .map(report::printable)
                    .collect::<Vec<_>>()
                    .join("\n  | ")
            );
        }
        Err(error) => eprintln!("error: cannot start a thread: {error}"),
        Ok(Err(_)) => {}
    }
    ExitCode::from(2)
}

fn run(command: Command) -> error::Result<(String, bool)> {
    let (mut report, format) = match command {
        Command::Generate(build) => {
            return Ok((command::generate::run(&Workspace::open(build)?)?, true));
        }
        Command::Bump { options, build } => {
            return command::bump::run(&Workspace::open(build)?, &options);
        }
        Command::Retire { options, build } => {
            return Ok((
                command::retire::run(&Workspace::open(build)?, options)?,
                true,
            ));
        }
        Command::Export(options) => return command::export::run(&options),
        Command::Check {
            against,
            producer,
            judging,
            build,
        } => {
            let (workspace, mode) = (Workspace::open(build)?, judging.compatibility.into());
            let producers = producers::read(&workspace, &producer)?;
            let report = if producer.is_empty() {
                command::check::check(&workspace, against.as_deref(), mode, &producers)?.report
            } else {
                command::check::against_producers(&workspace, &producers, mode)?
            };
            (report, judging.format)
        }
        Command::Diff { old, new, judging } => (
            command::diff::run(&old, &new, judging.compatibility.into())?,
            judging.format,
        ),
    };
    Ok((report.render(format), report.passes()))
}
