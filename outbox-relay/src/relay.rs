//! A relay's settings, and how it is started.

use std::time::Duration;

use outbox_runtime::__private::Instance;

use crate::engine::Engine;
use crate::error::{check, printable};
use crate::message::Naming;
use crate::schedule::Load;
use crate::{Destination, Error, Monitor, Outbox};

/// Publishes an outbox's events to a destination, and deletes each once it is confirmed.
#[derive(Debug)]
#[must_use = "a relay does nothing until it is run"]
pub struct Relay {
    pub(crate) outbox: Outbox,
    pub(crate) destination: Destination,
    pub(crate) monitor: Monitor,
    pub(crate) instance: Instance,
    pub(crate) naming: Naming,
    pub(crate) name: String,
    pub(crate) page: Load,
    pub(crate) poll_interval: Duration,
    pub(crate) lease: Duration,
    pub(crate) on_rejection: OnRejection,
    pub(crate) until_empty: bool,
    pub(crate) mode: Mode,
    pub(crate) retention: Option<Duration>,
}

/// How a relay learns of new events. Relays in different modes may run together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It queries the table.
    #[default]
    Poll,
    /// It tails PostgreSQL's WAL through a replication slot, and queries the table only to catch up. This needs the
    /// feature `cdc`. The slot stays until [`Outbox::remove_cdc`].
    Cdc,
}

/// What a key's later events do when one is rejected and parked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnRejection {
    /// They wait until it is retried or discarded, so the order is kept.
    #[default]
    HoldKey,
    /// They go on. If the parked event is retried, it arrives after them.
    Continue,
}

impl Relay {
    /// A relay with the default settings. `outbox` may be a sqlx pool, and `destination` your own [`Sink`](crate::Sink).
    pub fn new(outbox: impl Into<Outbox>, destination: impl Into<Destination>) -> Self {
        Self {
            outbox: outbox.into(),
            destination: destination.into(),
            monitor: Monitor::default(),
            instance: Instance::numbered("relay".to_owned()),
            naming: Naming::default(),
            name: format!("process {}", std::process::id()),
            page: Load { events: 2000, bytes: 4 << 20 },
            poll_interval: Duration::from_millis(135),
            lease: Duration::from_secs(10),
            on_rejection: OnRejection::default(),
            until_empty: false,
            mode: Mode::default(),
            retention: None,
        }
    }

    /// The default is [`Mode::Poll`].
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// What `outbox status` calls this relay.
    pub fn name(self, name: &str) -> Self {
        Self { name: printable(name), ..self }
    }

    /// Gives its metrics the label `relay`. By default the first relay in a process has none, and those made while it
    /// exists have `2`, `3` and so on.
    pub fn metrics_label(self, label: impl Into<String>) -> Self {
        Self { instance: Instance::labelled(label.into()), ..self }
    }

    /// The CloudEvents `source`. The default is `outbox`.
    pub fn source(mut self, source: impl Into<String>) -> Self {
        self.naming.source = source.into();
        self
    }

    /// The topic, subject or routing key. The default is `outbox.event.{aggregate}`.
    pub fn topic(mut self, template: impl Into<String>) -> Self {
        self.naming.topic = template.into();
        self
    }

    /// The most events that one query reads, from 1 to 10,000. The default is 2,000.
    pub fn batch_size(mut self, events: usize) -> Self {
        self.page.events = events;
        self
    }

    /// The size at which a batch ends. The default is 4 MiB. A relay holds 4 batches, or up to 12 during outages.
    pub fn batch_bytes(mut self, bytes: usize) -> Self {
        self.page.bytes = bytes;
        self
    }

    /// The time between the polls of an idle relay. A busy one polls sooner. The default is 135 ms.
    pub fn poll_interval(self, poll_interval: Duration) -> Self {
        Self { poll_interval, ..self }
    }

    /// How long the others wait for this relay when it dies or freezes. The default is 10 seconds.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// The default is [`OnRejection::HoldKey`].
    pub fn on_rejection(self, on_rejection: OnRejection) -> Self {
        Self { on_rejection, ..self }
    }

    /// Keeps a copy of each delivered event for this long, for a [`Replay`](crate::Replay). By default none is kept.
    pub fn retain(self, time: Duration) -> Self {
        Self { retention: Some(time), ..self }
    }

    /// Makes the relay return once nothing deliverable is left. Parked events, and those behind them, do not count.
    pub fn until_empty(self) -> Self {
        Self { until_empty: true, ..self }
    }

    /// A view of this relay, which stays valid while it runs.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// As [`run_until`](Self::run_until), with no shutdown. Dropping the future is as safe as a crash: events in
    /// flight are sent again, once the lease has run out.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(std::future::pending()).await
    }

    /// Delivers until `shutdown` completes. It then waits up to 10 seconds for what is in flight, and hands over.
    ///
    /// It fails at the start if a setting, the tables or the privileges are wrong. After that it outlasts every
    /// outage, and fails only when the tables become newer than this build, standard output is closed, or one of its
    /// own tasks panics. A panic of a [`Sink`](crate::Sink) is an outage.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        self.check_settings()?;
        self.outbox.check_version().await?;
        self.outbox.check_privileges().await?;
        if self.mode == Mode::Cdc {
            self.outbox.prepare_publication().await?;
        }
        Box::pin(Engine::new(self).run(shutdown)).await
    }

    fn check_settings(&self) -> Result<(), Error> {
        self.naming.check()?;
        let hour = Duration::from_secs(3600);
        check(
            self.retention.is_none_or(|time| time <= hour * 24 * 36_525),
            "the retention",
            "must be at most 100 years",
        )?;
        check(self.mode == Mode::Poll || cfg!(feature = "cdc"), "cdc mode", "needs the feature `cdc` of outbox-relay")?;
        check((1..=10_000).contains(&self.page.events), "the batch size", "must be from 1 to 10,000")?;
        check((1024..=1 << 28).contains(&self.page.bytes), "the batch's bytes", "must be from 1 KiB to 256 MiB")?;
        check(
            (Duration::from_millis(1)..=hour).contains(&self.poll_interval),
            "the poll interval",
            "must be from 1 ms to 1 hour",
        )?;
        check((Duration::from_secs(1)..=hour).contains(&self.lease), "the lease", "must be from 1 second to 1 hour")
    }
}
