//! RabbitMQ. Each routing key has a channel of its own, since one bad message closes its channel, and sends one batch
//! of messages at a time.

mod publish;
mod throttle;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use lapin::Channel;
use lapin::options::ConfirmSelectOptions;
use lapin::types::ShortString;
use outbox_broker::address::Address;
use outbox_broker::error::AddressError;
use outbox_broker::link::Link;
use outbox_broker::rabbitmq::{Connection, Connector};
use outbox_runtime::EventId;
use tokio::sync::OnceCell;

use self::publish::{Answer, fits_a_frame, publish, size_limit};
use self::throttle::Throttle;
use super::batch::{Batcher, Batches, Reply, outcome};
use super::transport::{Sending, Transport};
use crate::message::Message;
use outbox_broker::sink::Failure;

const FULL: &str = "a bound queue refuses messages, as one does that is full and has `overflow` set to `reject-publish`: \
                    drain it or raise its limit; the other bound queues get a copy from each try";
/// How long a confirm that came after an alarm waits for its event's retry.
const REMEMBER: Duration = Duration::from_secs(600);

pub(super) struct RabbitMq {
    broker: Arc<Broker>,
    routes: Mutex<HashMap<Box<str>, Batcher<Message>>>,
    cluster: OnceCell<String>,
}

struct Broker {
    connector: Connector,
    exchange: ShortString,
    timeout: Duration,
    link: Link<Connection>,
}

struct Route {
    broker: Arc<Broker>,
    batches: Batches<Message>,
    channel: Option<Channel>,
    throttle: Throttle,
    /// The rows that were reported as failed during an alarm, and that the broker took after it.
    taken_late: HashMap<(EventId, i64), Instant>,
}

type Batch = Vec<(Message, Reply)>;

impl RabbitMq {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let exchange = outbox_broker::rabbitmq::exchange(address)?;
        let timeout = address.timeout()?;
        let broker = Broker {
            connector: Connector::new(address, timeout)?,
            exchange,
            timeout,
            link: Link::default(),
        };
        Ok(Self {
            broker: Arc::new(broker),
            routes: Mutex::default(),
            cluster: OnceCell::new(),
        })
    }
}

impl Transport for RabbitMq {
    fn cluster(&self) -> BoxFuture<'_, Option<String>> {
        let ask = || self.broker.connector.cluster_name();
        Box::pin(async move { self.cluster.get_or_try_init(ask).await.ok().cloned() })
    }

    fn send<'a>(&'a self, message: &'a Message) -> Sending<'a> {
        let mut routes = self.routes.lock().unwrap_or_else(PoisonError::into_inner);
        let route = routes
            .entry(message.aggregate().into())
            .or_insert_with(Batcher::new);
        Box::pin(outcome(route.send(message.clone(), |batches| {
            Route::new(Arc::clone(&self.broker), batches).serve()
        })))
    }
}

impl Route {
    fn new(broker: Arc<Broker>, batches: Batches<Message>) -> Self {
        Self {
            broker,
            batches,
            channel: None,
            throttle: Throttle::new(),
            taken_late: HashMap::new(),
        }
    }

    async fn serve(mut self) {
        loop {
            // A broker allows only so many channels.
            let Ok(batch) =
                tokio::time::timeout(Duration::from_secs(60), self.batches.next()).await
            else {
                self.channel = None;
                continue;
            };
            let Some(mut batch) = batch else { return };
            for (_, reply) in batch.extract_if(.., |(message, _)| {
                self.taken_late.remove(&row(message)).is_some()
            }) {
                let _ = reply.send(Ok(()));
            }
            while !batch.is_empty() {
                if let Err(failure) = self.send_some(&mut batch).await {
                    fail(&mut batch, &failure);
                }
            }
        }
    }

    /// Answers the first messages of the batch, and takes them out of it. A failure is for all that are left.
    async fn send_some(&mut self, batch: &mut Batch) -> Result<(), Failure> {
        let allowed = self.throttle.allowance(Instant::now());
        if allowed == 0 {
            return Err(Failure::outage(FULL));
        }
        let connection = self
            .broker
            .link
            .get(|| self.broker.connector.connect())
            .await
            .map_err(Failure::outage)?;
        if let Some(reason) = connection.alarm() {
            return Err(blocked(&reason));
        }
        let frame_max = connection.amqp.configuration().frame_max();
        for (_, reply) in batch.extract_if(.., |(message, _)| !fits_a_frame(message, frame_max)) {
            let reason = format!(
                "its headers are past the connection's `frame_max` of {frame_max} bytes: raise that"
            );
            let _ = reply.send(Err(Failure::rejection(reason)));
        }
        let messages: Vec<_> = batch
            .iter()
            .take(allowed)
            .map(|(message, _)| message.clone())
            .collect();
        if messages.is_empty() {
            return Ok(());
        }

        let mut sending = pin!(self.broker.send(&connection, &mut self.channel, &messages));
        let answers = tokio::select! {
            biased;
            answers = &mut sending => answers?,
            // The relay hears of the alarm at once, so that its health says why and it can stop. But what was sent
            // still arrives when the alarm ends, so it is awaited, and nothing is sent again meanwhile.
            reason = connection.until_blocked() => loop {
                fail(batch, &blocked(&reason));
                tokio::select! {
                    biased;
                    answers = &mut sending => break answers?,
                    retries = self.batches.next() => match retries {
                        Some(retries) => *batch = retries,
                        None => return Ok(()),
                    },
                }
            },
        };

        let (now, count) = (Instant::now(), |kind| {
            answers.iter().filter(|answer| **answer == kind).count()
        });
        self.throttle
            .answered(count(Answer::Taken), count(Answer::Refused), now);
        if batch.is_empty() {
            self.taken_late
                .retain(|_, at| now.duration_since(*at) < REMEMBER);
            let taken = messages
                .iter()
                .zip(answers)
                .filter(|(_, answer)| *answer == Answer::Taken);
            self.taken_late
                .extend(taken.map(|(message, _)| (row(message), now)));
            return Ok(());
        }
        for ((message, reply), answer) in batch.drain(..messages.len()).zip(answers) {
            let _ = reply.send(self.broker.outcome(&message, answer));
        }
        Ok(())
    }
}

impl Broker {
    async fn send(
        &self,
        connection: &Arc<Connection>,
        kept: &mut Option<Channel>,
        messages: &[Message],
    ) -> Result<Vec<Answer>, Failure> {
        let work = async {
            let channel = match kept.take().filter(|channel| channel.status().connected()) {
                Some(channel) => channel,
                None => {
                    let channel = connection.amqp.create_channel().await?;
                    channel
                        .confirm_select(ConfirmSelectOptions::default())
                        .await?;
                    channel
                }
            };
            let answers = publish(&channel, &self.exchange, messages).await?;
            *kept = Some(channel);
            Ok::<_, lapin::Error>(answers)
        };
        let outcome = connection.within(self.timeout, work).await;
        if outcome.is_none() || !connection.amqp.status().connected() {
            self.link.reset(connection).await;
        }
        outcome
            .ok_or_else(|| Failure::timeout(self.timeout))?
            .map_err(Failure::outage)
    }

    fn outcome(&self, message: &Message, answer: Answer) -> Result<(), Failure> {
        match answer {
            Answer::Taken => Ok(()),
            Answer::Refused => Err(Failure::outage(FULL)),
            Answer::Unroutable => Err(Failure::outage(format_args!(
                "no queue is bound to {} for {}: bind one",
                self.exchange,
                message.topic()
            ))),
        }
    }
}

fn fail(batch: &mut Batch, failure: &Failure) {
    let limit = size_limit(&failure.reason);
    for (message, reply) in batch.drain(..) {
        let is_too_large = limit.is_some_and(|limit| message.payload().len() > limit);
        let _ = reply.send(Err(if is_too_large {
            Failure::rejection(failure)
        } else {
            failure.clone()
        }));
    }
}

fn blocked(reason: &str) -> Failure {
    Failure::outage(format_args!(
        "the broker has blocked publishers ({reason}): clear its alarm"
    ))
}

/// A replay has the same id, and another number.
fn row(message: &Message) -> (EventId, i64) {
    (message.id(), message.0.receipt.seq)
}
