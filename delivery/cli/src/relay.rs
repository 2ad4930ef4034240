//! `outbox relay`.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use outbox_relay::{Mode, OnRejection, Relay};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::database::Database;
use crate::failure::Failure;
use crate::output::Format;
use crate::schemas::Schemas;
use crate::server;
use crate::settings::Configured;
use crate::target::Target;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    target: Target,
    /// How to learn of new events
    #[arg(long, env = "OUTBOX_MODE", value_enum, default_value_t)]
    mode: Source,
    /// Exit once nothing deliverable is left
    #[arg(long)]
    until_empty: bool,
    /// Serve /metrics, /healthz and /readyz on this address, such as 127.0.0.1:9464
    #[arg(long, env = "OUTBOX_METRICS", value_name = "ADDR")]
    metrics: Option<SocketAddr>,
    /// Keep a copy of each delivered event for this long, such as 7d, for `outbox replay`
    #[arg(long, env = "OUTBOX_RETAIN", value_parser = humantime::parse_duration, value_name = "TIME")]
    retain: Option<Duration>,
    /// Park each event that does not fit its contract in this folder. A version that the folder lacks waits
    #[arg(long, env = "OUTBOX_SCHEMAS", value_name = "DIR")]
    schemas: Option<PathBuf>,
    /// What `outbox status` calls this relay. Restarted under its name, it need not wait for its lease [default: the host and the process id]
    #[arg(long, env = "OUTBOX_NAME")]
    name: Option<String>,
    /// What a key's later events do when one is rejected
    #[arg(long, env = "OUTBOX_ON_REJECTION", value_enum, default_value_t)]
    on_rejection: Policy,
    /// The most events that one query reads [default: 2000]
    #[arg(long, env = "OUTBOX_BATCH_SIZE", value_name = "EVENTS")]
    batch_size: Option<usize>,
    /// The size at which a batch ends [default: 4194304]
    #[arg(long, env = "OUTBOX_BATCH_BYTES", value_name = "BYTES")]
    batch_bytes: Option<usize>,
    /// The time between polls when idle [default: 135ms]
    #[arg(long, env = "OUTBOX_POLL_INTERVAL", value_parser = humantime::parse_duration, value_name = "TIME")]
    poll_interval: Option<Duration>,
    /// How long other relays wait for this one when it dies or freezes [default: 10s]
    #[arg(long, env = "OUTBOX_LEASE", value_parser = humantime::parse_duration, value_name = "TIME")]
    lease: Option<Duration>,
    /// How log lines are written to standard error
    #[arg(long, env = "OUTBOX_LOG_FORMAT", value_enum, default_value_t)]
    log_format: Format,
    /// off, error, warn, info or debug
    #[arg(
        long,
        env = "OUTBOX_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Source {
    /// Query the table
    #[default]
    Poll,
    /// Tail the WAL, on PostgreSQL only
    Cdc,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Policy {
    /// They wait until it is retried or discarded
    #[default]
    HoldKey,
    /// They go on
    Continue,
}

pub async fn run(
    database: &Database,
    arguments: Arguments,
    configured: &Configured,
) -> Result<(), Failure> {
    log(arguments.log_format, arguments.log_level);
    let shutdown = shutdown().map_err(Failure::Start)?;
    let routes = arguments.target.routes(configured, true)?;
    let schemas = arguments
        .schemas
        .as_deref()
        .map(Schemas::read)
        .transpose()?;

    let host = || {
        format!(
            "{}:{}",
            gethostname::gethostname().display(),
            std::process::id()
        )
    };
    let mut relay = Relay::with_routes(database.root().await?, routes)
        .name(&arguments.name.unwrap_or_else(host));
    relay = relay.mode(match arguments.mode {
        Source::Poll => Mode::Poll,
        Source::Cdc => Mode::Cdc,
    });
    relay = relay.on_rejection(match arguments.on_rejection {
        Policy::HoldKey => OnRejection::HoldKey,
        Policy::Continue => OnRejection::Continue,
    });
    relay = arguments.target.topic.into_iter().fold(relay, Relay::topic);
    relay = arguments
        .target
        .source
        .into_iter()
        .fold(relay, Relay::source);
    relay = arguments
        .batch_size
        .into_iter()
        .fold(relay, Relay::batch_size);
    relay = arguments
        .batch_bytes
        .into_iter()
        .fold(relay, Relay::batch_bytes);
    relay = arguments
        .poll_interval
        .into_iter()
        .fold(relay, Relay::poll_interval);
    relay = arguments.lease.into_iter().fold(relay, Relay::lease);
    relay = arguments.retain.into_iter().fold(relay, Relay::retain);
    relay = database
        .database_schemas
        .iter()
        .fold(relay, Relay::database_schemas);
    if let Some(schemas) = schemas {
        relay = relay.check(move |message| schemas.admit(message));
    }
    if arguments.until_empty {
        relay = relay.until_empty();
    }
    if let Some(address) = arguments.metrics {
        server::spawn(address, relay.monitor())
            .await
            .map_err(|error| Failure::Listen(address, error))?;
    }
    Ok(relay.run_until(shutdown).await?)
}

/// Only this project's own lines: a client's may hold a URL with its password, or a payload.
fn log(format: Format, level: LevelFilter) {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = match format {
        Format::Human => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("outbox", level))
        .init();
}

#[cfg(unix)]
pub fn shutdown() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
pub fn shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
