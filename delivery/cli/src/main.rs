//! `outbox`: what operators run.
#![allow(clippy::doc_markdown, reason = "most doc comments here are help text")]

mod choice;
mod database;
mod dead;
mod failure;
mod find;
mod inbox;
mod migrate;
mod output;
mod reconcile;
mod relay;
mod replay;
mod scheduler;
mod schemas;
mod server;
mod settings;
mod status;
mod target;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::database::Database;
use crate::failure::Failure;

/// Relays, migrates and inspects a transactional outbox.
///
/// It exits 0 on success, 1 when a check fails, and 2 when it could not run.
#[derive(Parser)]
#[command(name = "outbox", version)]
struct Cli {
    /// A TOML file of settings. Flags and the environment override it
    #[arg(long, env = "OUTBOX_CONFIG", global = true, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    #[command(flatten)]
    database: Database,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Install or upgrade the tables
    Migrate(migrate::Arguments),
    /// Deliver events
    Relay(Box<relay::Arguments>),
    /// Show what waits, and why
    Status(status::Arguments),
    /// Show where an event is, or those of a key, and what to do next
    Find(find::Arguments),
    /// Only move scheduled events into the outbox when they are due, for Debezium to deliver
    Scheduler(scheduler::Arguments),
    /// Inspect, retry or discard rejected events, or discard stuck ones
    #[command(subcommand)]
    Dead(choice::Action),
    /// Inspect, retry or discard the events that a consumer has parked in this database
    Inbox(inbox::Arguments),
    /// Check that a build with these schemas can read every event in the database
    Verify(verify::Arguments),
    /// Check that a consumer has had every retained event of its types
    Reconcile(reconcile::Arguments),
    /// Send retained events again
    Replay(Box<replay::Arguments>),
    /// Use all partitions of a Kafka topic that has grown. First stop the relays, and let the consumers catch up
    Repartition { topic: String },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Manage what `relay --mode cdc` creates in the database
    #[command(subcommand)]
    Cdc(Cdc),
}

#[derive(Subcommand)]
enum Cdc {
    /// Drop the publication, and a slot that an earlier release has left. No event is lost
    Remove,
}

fn main() -> ExitCode {
    let outcome = tokio::runtime::Runtime::new()
        .map_err(Failure::Start)
        .and_then(|runtime| {
            let outcome = runtime.block_on(run());
            // A write to a full pipe must not hold up the exit.
            runtime.shutdown_background();
            outcome
        });
    outcome.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

async fn run() -> Result<(), Failure> {
    let (parser, configured) = settings::apply(Cli::command())?;
    let Cli {
        database, command, ..
    } = Cli::from_arg_matches(&parser.get_matches()).unwrap_or_else(|error| error.exit());
    match command {
        Command::Migrate(arguments) => migrate::run(&database, &arguments).await,
        Command::Relay(arguments) => relay::run(&database, *arguments, &configured).await,
        Command::Status(arguments) => status::run(&database, &arguments).await,
        Command::Find(arguments) => find::run(&database, arguments).await,
        Command::Scheduler(arguments) => scheduler::run(&database, &arguments).await,
        Command::Dead(action) => dead::run(&database, action).await,
        Command::Inbox(arguments) => inbox::run(&database, arguments).await,
        Command::Verify(arguments) => verify::run(&database, &arguments).await,
        Command::Reconcile(arguments) => reconcile::run(&database, &arguments).await,
        Command::Replay(arguments) => replay::run(&database, *arguments, &configured).await,
        Command::Repartition { topic } => {
            let root = database.root().await?;
            let repartition = async |_: &str, outbox: outbox_relay::Outbox| {
                Ok(outbox.repartition(&topic).await?)
            };
            match database.tenants(&root, false).await? {
                Some(tenants) => database::for_each(tenants, repartition).await?,
                None => repartition("", root).await?,
            }
            Ok(writeln!(
                std::io::stdout(),
                "The next relay uses all of the topic's partitions."
            )?)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "outbox", &mut script);
            Ok(std::io::stdout().write_all(&script)?)
        }
        Command::Cdc(Cdc::Remove) => {
            database.connect().await?.remove_cdc().await?;
            Ok(writeln!(
                std::io::stdout(),
                "The slot and the publication are gone."
            )?)
        }
    }
}
