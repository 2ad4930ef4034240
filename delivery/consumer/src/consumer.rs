//! How a consumer is set up, started and stopped.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use outbox_broker::error::printable;
use outbox_broker::signature::Signer;
use outbox_broker::sink::{Failure, Sink};
use outbox_runtime::__private::Pool;
use outbox_runtime::Envelope;
use outbox_store::{__Opener as Opener, KeyStore};
use tokio::sync::OnceCell;

use crate::error::Error;
use crate::handler::Handler;
use crate::handling::outcome::Outcome;
use crate::handling::worker::{Phase, Worker};
use crate::message::Message;
use crate::monitor::Monitor;
use crate::running::{deliver, dispatch, read, upkeep};
use crate::settings::Settings;
use crate::source::Source;
use crate::source::intake::Intake;
use crate::webhook;

/// How long a consumer that is stopping waits for the broker to take its last acknowledgements.
const FAREWELL: Duration = Duration::from_secs(5);

/// Runs a [`Handler`]. Any number of instances may share a name and a database.
///
/// It is also a relay's [`Sink`], so a single service needs no broker. Clones are one instance: set it up first.
pub struct Consumer<H: Handler> {
    handler: Arc<H>,
    pool: Arc<dyn Pool<Connection = H::Connection>>,
    source: Source,
    settings: Settings,
    monitor: Monitor,
    started: Arc<OnceCell<Started<H>>>,
}

/// The upkeep ends with the last clone of its consumer.
struct Started<H: Handler>(Arc<Worker<H>>);

impl<H: Handler> Consumer<H> {
    /// The database needs the tables of [`outbox_runtime::migrate`]. It connects to nothing yet.
    pub fn new(pool: impl Pool<Connection = H::Connection>, source: Source, handler: H) -> Self {
        Self {
            handler: Arc::new(handler),
            settings: Settings::new(pool.__writers()),
            pool: Arc::new(pool),
            source,
            monitor: Monitor::default(),
            started: Arc::default(),
        }
    }

    /// The most transactions at once. The default is one less than the pool's size and at most 32, and 1 on SQLite.
    #[must_use]
    pub fn concurrency(self, transactions: usize) -> Self {
        self.set(|settings| settings.concurrency = transactions)
    }

    /// The most events in one transaction. The default is 1.
    ///
    /// More is faster, and is right only for a handler that cannot tell: one that uses no `SET LOCAL`, no deferred
    /// constraint and no `now()`. Events then share one while they queue up and the handler is quick, and after any
    /// failure each runs alone.
    #[must_use]
    pub fn batch_size(self, events: usize) -> Self {
        self.set(|settings| settings.batch_size = events)
    }

    /// How long the handler may take for one event, after which that is a failure. The default is 30 seconds. On
    /// PostgreSQL, a frozen instance holds its keys for two seconds more.
    #[must_use]
    pub fn timeout(self, time: Duration) -> Self {
        self.set(|settings| settings.timeout = time)
    }

    /// After this many failures, an event waits for an operator. By default it is tried for ever.
    #[must_use]
    pub fn max_attempts(self, attempts: u32) -> Self {
        self.set(|settings| settings.max_attempts = Some(attempts))
    }

    /// The wait after a failure, which doubles up to `longest`. The defaults are 200 ms and a minute.
    #[must_use]
    pub fn backoff(self, first: Duration, longest: Duration) -> Self {
        self.set(|settings| (settings.first_retry, settings.longest_retry) = (first, longest))
    }

    /// With this many events parked or waiting behind those, it takes no more. The default is 100,000. Several
    /// instances may pass it by what they store in a second.
    #[must_use]
    pub fn max_parked(self, events: u64) -> Self {
        self.set(|settings| settings.max_parked = events)
    }

    /// How long a claim is kept. The default is 30 days. An event that is delivered again later is handled again.
    #[must_use]
    pub fn keep_claims(self, time: Duration) -> Self {
        self.set(|settings| settings.keep_claims = time)
    }

    /// On RabbitMQ and NATS, how soon a standby takes over from an instance that has died. The default is 5 seconds.
    #[must_use]
    pub fn lease(self, time: Duration) -> Self {
        self.set(|settings| settings.lease = time)
    }

    /// How long a shutdown lets handlers finish before it rolls them back. The default is 10 seconds.
    #[must_use]
    pub fn grace(self, time: Duration) -> Self {
        self.set(|settings| settings.grace = time)
    }

    /// Gives up a type of event that this consumer's name has read before. Without this, such an event waits for an
    /// instance that reads it, and holds its key.
    #[must_use]
    pub fn ignore(self, event_type: impl Into<String>) -> Self {
        self.set(|settings| settings.ignored.push(event_type.into()))
    }

    /// The relay's `signing_secret`, or several with spaces between them. [`deliver`](Self::deliver) then takes only
    /// what was signed with one of them in the last 5 minutes.
    #[must_use]
    pub fn webhook_secret(self, secret: impl AsRef<str>) -> Self {
        self.set(|settings| settings.signer = Some(Signer::new(secret.as_ref())))
    }

    /// Where the keys of the events' personal data are. The default is the consumer's own database. A handler fails if it
    /// asks for a value whose key is not there.
    #[must_use]
    pub fn with_keys(self, keys: impl KeyStore) -> Self {
        self.set(|settings| settings.opener = Some(Opener::with_keys(keys)))
    }

    /// A view for health checks.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Runs for ever. It returns only an error from the start.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(std::future::pending()).await
    }

    /// Reads the source until `shutdown` completes, and then lets the handlers finish and hands over.
    ///
    /// A database or a broker that cannot be used at the start is an error. Later, it waits out any outage.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        let (mut shutdown, subscription) = (
            pin!(shutdown),
            self.source.subscription(H::NAME, Worker::<H>::MEMBERS),
        );
        let starting = async {
            let worker = self.start().await?;
            if *worker.phase.borrow() != Phase::Running {
                return Err(Error::Stopped);
            }
            if let Some(reader) = &self.source.reader {
                let failed = |cause| Error::Source {
                    broker: self.source.to_string(),
                    cause,
                };
                reader
                    .prepare(&subscription)
                    .await
                    .map_err(|error| failed(printable(&error.to_string())))?;
            }
            Ok(worker)
        };
        let worker = tokio::select! {
            started = starting => started?,
            () = &mut shutdown => return Ok(()),
        };
        let topics = self
            .source
            .reader
            .as_ref()
            .map(|_| subscription.topics.join(", "));
        let types = Worker::<H>::MEMBERS
            .iter()
            .map(|member| format!("{} of {}", member.event_type, member.aggregate));
        let types = types.collect::<Vec<_>>().join(", ");
        tracing::info!(consumer = H::NAME, source = %self.source, topics, types, "the consumer has started");

        let (intake, deliveries) =
            Intake::new(H::NAME, self.monitor.clone(), Arc::clone(worker) as _);
        let stopping = async {
            tokio::select! {
                () = shutdown => {}
                () = worker.reaches(Phase::Stopped) => return Err(Error::Panicked),
            }
            worker.stop().await;
            Ok(())
        };
        let handling = async {
            let dispatching = async {
                let late = async {
                    worker.reaches(Phase::Stopped).await;
                    tokio::time::sleep(Duration::from_secs(3)).await;
                };
                tokio::select! {
                    outcome = dispatch::run(worker, &intake, deliveries) => outcome,
                    () = late => Ok(()),
                }
            };
            let outcome = tokio::try_join!(stopping, dispatching).map(drop);
            worker.phase.send_replace(Phase::Stopped);
            intake.close();
            outcome
        };
        let reading = async {
            let Some(reader) = &self.source.reader else {
                return;
            };
            let late = async {
                intake.closed().await;
                tokio::time::sleep(FAREWELL).await;
            };
            tokio::select! {
                () = Box::pin(read::run(worker, &**reader, &subscription, &intake)) => {}
                () = late => {}
            }
        };
        let (outcome, ()) = tokio::join!(handling, reading);
        drop(tokio::time::timeout(Duration::from_secs(1), worker.record_skips()).await);
        self.monitor.set_live(false);
        tracing::info!(
            consumer = H::NAME,
            handled = self.monitor.stats().handled,
            "the consumer has stopped"
        );
        outcome
    }

    /// Handles one event that comes from no source, as in a webhook or a test. Acknowledge it after any `Ok`, and have
    /// it delivered again after an error. It checks the [signature](Self::webhook_secret), and keeps only the event's own
    /// headers.
    ///
    /// Give a key's events one at a time. The first call starts the retries and the pruning, which go on until the last
    /// clone is dropped. To have them before that call, [run](Self::run_until) a clone with [`Source::none`].
    pub async fn deliver(&self, envelope: &Envelope<'_>) -> Result<Outcome, Error> {
        let worker = self.start().await?;
        webhook::verify(self.settings.signer.iter().flatten().next(), envelope)?;
        deliver::deliver(
            Arc::clone(worker),
            envelope.clone().__own_headers_only().into(),
        )
        .await
    }

    async fn start(&self) -> Result<&Arc<Worker<H>>, Error> {
        let start = async || {
            self.settings.check(H::NAME, Worker::<H>::MEMBERS)?;
            let (handler, pool) = (Arc::clone(&self.handler), Arc::clone(&self.pool));
            let mut worker =
                Worker::new(handler, pool, self.settings.clone(), self.monitor.clone());
            worker.check().await?;
            worker.find_keys().await?;
            let worker = Arc::new(worker);
            worker.declare_types().await?;
            upkeep::survey(&worker).await?;
            self.monitor.set_live(true);
            tokio::spawn(upkeep::run(
                Arc::clone(&worker),
                self.source.reader.is_some(),
            ));
            Ok(Started(worker))
        };
        Ok(&self.started.get_or_try_init(start).await?.0)
    }

    fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        Self {
            started: Arc::default(),
            ..self
        }
    }
}

/// An event that fails is parked in the consumer's tables, and not in the relay's. It does not read its source.
impl<H: Handler> Sink for Consumer<H> {
    async fn publish(&self, message: &outbox_broker::message::Message) -> Result<(), Failure> {
        let headers: Vec<_> = message
            .headers()
            .map(|(name, value)| (name, value.into_owned()))
            .collect();
        let worker = self.start().await.map_err(Failure::outage)?;
        deliver::deliver(
            Arc::clone(worker),
            Message::new(&headers, message.payload()),
        )
        .await
        .map(drop)
        .map_err(Failure::outage)
    }

    fn concurrency(&self) -> usize {
        self.settings.concurrency
    }

    fn destination(&self) -> String {
        format!("the consumer {}", H::NAME)
    }

    async fn __start(&self) -> Result<(), String> {
        self.start()
            .await
            .map(drop)
            .map_err(|error| error.to_string())
    }
}

impl<H: Handler> Drop for Started<H> {
    fn drop(&mut self) {
        self.0.phase.send_replace(Phase::Stopped);
    }
}

impl<H: Handler> Clone for Consumer<H> {
    fn clone(&self) -> Self {
        Self {
            handler: Arc::clone(&self.handler),
            pool: Arc::clone(&self.pool),
            source: self.source.clone(),
            settings: self.settings.clone(),
            monitor: self.monitor.clone(),
            started: Arc::clone(&self.started),
        }
    }
}

impl<H: Handler> fmt::Debug for Consumer<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer")
            .field("name", &H::NAME)
            .field("source", &self.source)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::{Consumer, Envelope, Handler};

    #[allow(dead_code, reason = "it holds if it compiles")]
    fn its_futures_can_be_spawned<H: Handler>(consumer: Consumer<H>, envelope: Envelope<'static>) {
        let clone = consumer.clone();
        drop(tokio::spawn(async move { clone.deliver(&envelope).await }));
        drop(tokio::spawn(consumer.run()));
    }
}
