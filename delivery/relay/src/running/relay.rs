//! How a relay is set up and started.

use std::sync::Arc;
use std::time::Duration;

use outbox_broker::error::printable;
use outbox_broker::topic::TopicTemplate;
use outbox_runtime::__private::Instance;

use super::engine::Engine;
use super::health::Health;
use super::meter::Meter;
use super::monitor::Monitor;
use super::settings::{Mode, OnRejection, Settings};
use super::tenants::Tenants;
use crate::error::Error;
use crate::message::Message;
use crate::outbox::Outbox;
use crate::sending::{Destination, Failure, Routes};

/// Publishes an outbox's events to a destination, and deletes each once it is confirmed.
#[derive(Debug)]
#[must_use = "a relay does nothing until it is run"]
pub struct Relay {
    outbox: Outbox,
    routes: Routes,
    monitor: Monitor,
    instance: Instance,
    settings: Settings,
    schemas: Option<String>,
}

impl Relay {
    /// A relay with the default settings. `outbox` may be a sqlx pool, and `destination` your own [`Sink`](crate::Sink).
    pub fn new(outbox: impl Into<Outbox>, destination: impl Into<Destination>) -> Self {
        Self::with_routes(outbox, Routes::default().to(destination))
    }

    /// As [`new`](Self::new), for a relay that may have no destination for the aggregates without a route.
    pub fn with_routes(outbox: impl Into<Outbox>, routes: Routes) -> Self {
        Self {
            outbox: outbox.into(),
            routes,
            monitor: Monitor::default(),
            instance: Instance::numbered("relay".to_owned()),
            settings: Settings::default(),
            schemas: None,
        }
    }

    /// Adds a destination that gets the same events as the first. An event leaves the table once all have confirmed it,
    /// and a retry goes only to those that have not.
    pub fn also(self, destination: impl Into<Destination>) -> Self {
        Self {
            routes: self.routes.to(destination),
            ..self
        }
    }

    /// Sends the aggregates that match, as in `payment*`, to this destination in place of the first. See [`Routes`].
    pub fn route(self, pattern: impl Into<String>, destination: impl Into<Destination>) -> Self {
        Self {
            routes: self.routes.route(pattern, destination),
            ..self
        }
    }

    /// Runs `check` on each event before it goes anywhere. A [rejection](Failure::rejection) parks the event, and an
    /// [outage](Failure::outage) makes it wait. It runs on the relay's own task, so it must be quick.
    pub fn check(
        mut self,
        check: impl Fn(&Message) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.routes.check = Some(Arc::new(check));
        self
    }

    /// The default is [`Mode::Poll`].
    pub fn mode(mut self, mode: Mode) -> Self {
        self.settings.mode = mode;
        self
    }

    /// What `outbox status` calls this relay. After a crash, a relay of the same name takes over without waiting for
    /// the lease.
    pub fn name(mut self, name: &str) -> Self {
        self.settings.name = printable(name);
        self
    }

    /// Gives its metrics the label `relay`. By default the first relay in a process has none, and those made while it
    /// exists have `2`, `3` and so on.
    pub fn metrics_label(self, label: impl Into<String>) -> Self {
        Self {
            instance: Instance::labelled(label.into()),
            ..self
        }
    }

    /// The CloudEvents `source`. The default is `outbox`.
    pub fn source(mut self, source: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.settings.naming).source = source.into();
        self
    }

    /// The topic, subject or routing key. The default is `outbox.event.{aggregate}`.
    pub fn topic(mut self, template: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.settings.naming).topic = TopicTemplate(template.into());
        self
    }

    /// The most events that one query reads, from 1 to 10,000. The default is 2,000.
    pub fn batch_size(mut self, events: usize) -> Self {
        self.settings.page.events = events;
        self
    }

    /// The size at which a batch ends. The default is 4 MiB. A relay holds 4 batches, or 12 while keys lag.
    pub fn batch_bytes(mut self, bytes: usize) -> Self {
        self.settings.page.bytes = bytes;
        self
    }

    /// The time between the polls of an idle relay. A busy one polls sooner. The default is 135 ms.
    pub fn poll_interval(mut self, poll_interval: Duration) -> Self {
        self.settings.poll_interval = poll_interval;
        self
    }

    /// How long the others wait for this relay when it dies or freezes. The default is 10 seconds.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// The default is [`OnRejection::HoldKey`].
    pub fn on_rejection(mut self, on_rejection: OnRejection) -> Self {
        self.settings.on_rejection = on_rejection;
        self
    }

    /// Keeps a copy of each delivered event for this long, for a [`Replay`](crate::Replay). By default none is kept.
    pub fn retain(mut self, time: Duration) -> Self {
        self.settings.retention = Some(time);
        self
    }

    /// Serves the outbox of every schema whose name matches, such as `tenant_*`, and of those that come later. On MySQL
    /// those are databases, and on SQLite the files beside this one. Commas separate several patterns.
    ///
    /// `{schema}` in the topic and in the source stands for the name, which is added to a source without it. Metrics
    /// have the label `schema`, and the monitor shows the sums. A schema that fails is tried again, and ends no run.
    pub fn database_schemas(mut self, pattern: impl Into<String>) -> Self {
        self.schemas = Some(pattern.into());
        self
    }

    /// Makes the relay return once nothing deliverable is left. Parked events, and those behind them, do not count.
    pub fn until_empty(mut self) -> Self {
        self.settings.until_empty = true;
        self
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
    /// It fails at the start if a setting, the tables or the privileges are wrong, or a live relay has another
    /// destination. After that it outlasts every outage,
    /// and fails only when the tables become newer than this build, standard output is closed, or one of its
    /// own tasks panics. A panic of a [`Sink`](crate::Sink) is an outage.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let routes = self.routes.clone();
        tokio::select! {
            biased;
            outcome = Box::pin(self.deliver(shutdown)) => outcome,
            never = routes.follow_clusters() => match never {},
        }
    }

    async fn deliver(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let labels = Vec::from_iter(self.instance.label("relay"));
        if let Some(pattern) = self.schemas {
            let tenants = Tenants {
                outbox: self.outbox,
                routes: self.routes,
                settings: self.settings,
                monitor: self.monitor,
                labels,
                pattern,
            };
            return Box::pin(tenants.run(shutdown)).await;
        }
        self.settings.check()?;
        self.outbox.check_for_relay().await?;
        if self.settings.mode == Mode::Cdc {
            self.outbox.prepare_publication().await?;
        }
        self.routes.start().await?;
        tracing::info!(name = self.settings.name, to = %self.routes, "the relay has started");
        let health = Health::new(self.monitor, Meter::new(labels));
        Box::pin(
            Engine::new(self.outbox, self.routes, self.settings, health)
                .run(Arc::default(), shutdown),
        )
        .await
    }
}
