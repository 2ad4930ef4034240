//! RabbitMQ. A queue has one reader at a time. Nothing is ever rejected or cancelled, since a quorum queue may put such
//! a message at its end: the connection is closed, which puts all that is unacknowledged back in its place.
//!
//! A policy can have a queue drop what has come back a few times, and no client can see or override that. So a message
//! that comes a second time is stored at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use lapin::message::Delivery;
use lapin::options::{
    BasicAckOptions, BasicConsumeOptions, BasicQosOptions, QueueBindOptions, QueueDeclareOptions,
};
use lapin::protocol::{AMQPErrorKind, AMQPSoftError};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::{Channel, Consumer, ErrorKind, Queue};
use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::rabbitmq::{Connection, Connector};
use tokio::sync::oneshot;

use super::intake::Intake;
use super::reader::{Reader, Subscription};
use super::session::Session;
use crate::database::positions::{Bookmark, Bookmarks};
use crate::message::Message;

/// From RabbitMQ 4 on, a quorum queue drops a message after 20 deliveries. Before that, -1 is no way to say "never".
const DELIVERY_LIMIT: i32 = i32::MAX;

pub(super) struct RabbitMq {
    connector: Connector,
    exchange: ShortString,
    is_quorum: bool,
    prefetch: u16,
    timeout: Duration,
    has_warned: AtomicBool,
}

impl RabbitMq {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let exchange = outbox_broker::rabbitmq::exchange(address)?;
        let is_quorum = match address.options.remove("queue_type").as_deref() {
            None | Some("quorum") => true,
            Some("classic") => false,
            Some(_) => return Err(address.error("needs `quorum` or `classic` for `queue_type`")),
        };
        let prefetch = address.number("prefetch")?.unwrap_or(1000).try_into();
        let prefetch =
            prefetch.map_err(|_| address.error("needs a number up to 65,535 for `prefetch`"))?;
        // A frozen instance keeps its messages until the broker misses two of these.
        address
            .options
            .entry("heartbeat".to_owned())
            .or_insert_with(|| "5".to_owned());
        let timeout = address.timeout()?;
        let connector = Connector::new(address, timeout)?;
        Ok(Self {
            connector,
            exchange,
            is_quorum,
            prefetch,
            timeout,
            has_warned: AtomicBool::new(false),
        })
    }

    /// Declares and binds the queue. It says whether the queue is as declared here.
    async fn declare(
        &self,
        connection: &Connection,
        subscription: &Subscription,
    ) -> lapin::Result<(Channel, bool)> {
        let mut arguments = FieldTable::default();
        arguments.insert("x-single-active-consumer".into(), true.into());
        // Without a type, the broker's `default_queue_type` would choose.
        let kind = if self.is_quorum { "quorum" } else { "classic" };
        arguments.insert("x-queue-type".into(), AMQPValue::LongString(kind.into()));
        if self.is_quorum {
            arguments.insert("x-delivery-limit".into(), DELIVERY_LIMIT.into());
            // From 4.3 on, a policy could hold back what has come back, while later messages go ahead.
            arguments.insert(
                "x-delayed-retry-type".into(),
                AMQPValue::LongString("disabled".into()),
            );
        }
        let (queue, mut channel) = (subscription.name, connection.amqp.create_channel().await?);
        let durable = QueueDeclareOptions {
            durable: true,
            ..QueueDeclareOptions::default()
        };
        let is_own = match channel
            .queue_declare(queue.into(), durable, arguments)
            .await
        {
            Ok(_) => true,
            Err(error) if is_refusal(&error, &AMQPSoftError::PRECONDITIONFAILED) => {
                if !self.has_warned.swap(true, Ordering::Relaxed) {
                    tracing::warn!(queue, %error, "the queue is used as it is: see that no limit of it drops messages");
                }
                channel = connection.amqp.create_channel().await?;
                false
            }
            Err(error) => return Err(error),
        };
        for topic in &subscription.topics {
            let (exchange, options) = (self.exchange.clone(), QueueBindOptions::default());
            channel
                .queue_bind(
                    queue.into(),
                    exchange,
                    topic.as_str().into(),
                    options,
                    FieldTable::default(),
                )
                .await?;
        }
        Ok((channel, is_own))
    }

    /// A queue that someone else has declared may hand its messages to several readers at once. So this one starts only
    /// when there is no other, and asks to be the only one. A quorum queue ignores that, and a queue that has a single
    /// active consumer may refuse it.
    async fn consume(
        &self,
        connection: &Connection,
        subscription: &Subscription,
        intake: &Intake,
    ) -> Result<(Channel, Consumer), ConnectError> {
        let (mut channel, is_own) = self
            .declare(connection, subscription)
            .await
            .map_err(ConnectError::new)?;
        let (queue, mut exclusive) = (subscription.name, !is_own);
        let prefetch = self.safe_prefetch(&channel, queue, intake).await?;
        intake.set_window(prefetch.into());
        loop {
            if !is_own {
                refuse_other_readers(&channel, queue, 0).await?;
            }
            channel
                .basic_qos(prefetch, BasicQosOptions::default())
                .await
                .map_err(ConnectError::new)?;
            let options = BasicConsumeOptions {
                exclusive,
                ..BasicConsumeOptions::default()
            };
            match channel
                .basic_consume(queue.into(), "".into(), options, FieldTable::default())
                .await
            {
                Ok(consumer) if is_own => return Ok((channel, consumer)),
                Ok(consumer) => {
                    return refuse_other_readers(&channel, queue, 1)
                        .await
                        .map(|()| (channel, consumer));
                }
                Err(error) if exclusive && is_refusal(&error, &AMQPSoftError::ACCESSREFUSED) => {
                    exclusive = false
                }
                Err(error) => return Err(ConnectError::new(error)),
            }
            channel = connection
                .amqp
                .create_channel()
                .await
                .map_err(ConnectError::new)?;
        }
    }

    /// A quorum queue puts what comes back behind what has come back before. So a reader that took only some of those
    /// and died would reorder them, and a lower `prefetch` must wait until the queue holds no more than that.
    async fn safe_prefetch(
        &self,
        channel: &Channel,
        queue: &str,
        intake: &Intake,
    ) -> Result<u16, ConnectError> {
        const SOURCE: &str = "the queue's prefetch";
        let stored = intake.keeper.load().await.map_err(ConnectError::new)?;
        let earlier = stored
            .get(SOURCE)
            .and_then(|earlier| u16::try_from(earlier.position?).ok());
        if let Some(earlier) = earlier.filter(|earlier| self.is_quorum && *earlier > self.prefetch)
        {
            let found = look_at(channel, queue).await?;
            if found.consumer_count() > 0 || found.message_count() > self.prefetch.into() {
                tracing::info!(
                    queue,
                    earlier,
                    "the lower prefetch starts with the next connection that finds the queue short"
                );
                return Ok(earlier);
            }
        }
        let own = Bookmarks::from([(SOURCE.to_owned(), Bookmark::at(self.prefetch.into(), ""))]);
        intake.keeper.save(&own).await.map_err(ConnectError::new)?;
        Ok(self.prefetch)
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, ConnectError>>,
    ) -> Result<T, ConnectError> {
        tokio::time::timeout(self.timeout, work)
            .await
            .map_err(|_| ConnectError::timeout(self.timeout))?
    }
}

#[async_trait]
impl Reader for RabbitMq {
    fn needs_lease(&self) -> bool {
        true
    }

    async fn prepare(&self, subscription: &Subscription) -> Result<(), ConnectError> {
        let advise = |error| {
            ConnectError::new(format_args!(
                "{error}; check the URL, and that the broker is running"
            ))
        };
        let connection = self.connector.connect().await.map_err(advise)?;
        let declared = async {
            self.declare(&connection, subscription)
                .await
                .map(drop)
                .map_err(|error| {
                    let fix = if is_refusal(&error, &AMQPSoftError::NOTFOUND) {
                        "; create it, or set `exchange`"
                    } else {
                        ""
                    };
                    ConnectError::new(format_args!("{error}{fix}"))
                })
        };
        let outcome = self.in_time(declared).await;
        close(&connection, self.timeout).await;
        outcome
    }

    async fn read(&self, subscription: &Subscription, intake: &Intake) -> Result<(), ConnectError> {
        let connection = self.connector.connect().await?;
        let (channel, mut consumer) = self
            .in_time(self.consume(&connection, subscription, intake))
            .await?;
        // Dropping the last clone of a consumer cancels it, and the next reader would then get later messages before
        // this one's are back. So a task keeps a clone until it has closed the connection, even if this call is dropped.
        let ((reading, has_ended), last, timeout) =
            (oneshot::channel::<()>(), consumer.clone(), self.timeout);
        let closing = tokio::spawn(async move {
            let _ = has_ended.await;
            close(&connection, timeout).await;
            drop(last);
        });
        let session = Session::default();
        tracing::info!(queue = subscription.name, "subscribed");
        intake.report(None);
        let outcome = tokio::select! {
            error = fetch(&mut consumer, &session, intake) => Err(error),
            outcome = acknowledge(&channel, &session, intake) => outcome.map_err(ConnectError::new),
        };
        drop((session, reading));
        drop(closing.await);
        outcome
    }
}

async fn close(connection: &Connection, timeout: Duration) {
    drop(tokio::time::timeout(timeout, connection.amqp.close(200, "done".into())).await);
}

async fn fetch(consumer: &mut Consumer, session: &Session, intake: &Intake) -> ConnectError {
    loop {
        match consumer.next().await {
            Some(Ok(delivery)) => {
                let mut receipt = session.track(delivery.delivery_tag);
                receipt.must_be_stored = delivery.redelivered;
                intake.send(message(&delivery), receipt).await;
            }
            Some(Err(error)) => return ConnectError::new(error),
            None => {
                return ConnectError::new(
                    "the broker has ended the subscription, as it does when the queue is deleted",
                );
            }
        }
    }
}

async fn acknowledge(channel: &Channel, session: &Session, intake: &Intake) -> lapin::Result<()> {
    loop {
        let is_last = tokio::select! {
            () = session.until_progress() => false,
            () = intake.closed() => true,
        };
        let progress = session.progress();
        let (prefix, rest): (Vec<_>, Vec<_>) = progress
            .finished
            .into_iter()
            .partition(|tag| *tag < progress.floor);
        let tags = prefix
            .into_iter()
            .max()
            .map(|tag| (tag, true))
            .into_iter()
            .chain(rest.into_iter().map(|tag| (tag, false)));
        try_join_all(
            tags.map(|(tag, multiple)| channel.basic_ack(tag, BasicAckOptions { multiple })),
        )
        .await?;
        if is_last {
            return Ok(());
        }
    }
}

async fn look_at(channel: &Channel, queue: &str) -> Result<Queue, ConnectError> {
    let passive = QueueDeclareOptions {
        passive: true,
        ..QueueDeclareOptions::default()
    };
    channel
        .queue_declare(queue.into(), passive, FieldTable::default())
        .await
        .map_err(ConnectError::new)
}

async fn refuse_other_readers(
    channel: &Channel,
    queue: &str,
    own: u32,
) -> Result<(), ConnectError> {
    if look_at(channel, queue).await?.consumer_count() > own {
        return Err(ConnectError::new(format_args!(
            "the queue {queue} has another reader, and order needs one: stop that one"
        )));
    }
    Ok(())
}

fn is_refusal(error: &lapin::Error, kind: &AMQPSoftError) -> bool {
    matches!(error.kind(), ErrorKind::ProtocolError(error) if *error.kind() == AMQPErrorKind::Soft(kind.clone()))
}

fn message(delivery: &Delivery) -> Message {
    let headers = delivery.properties.headers().iter().flatten();
    let headers = headers
        .filter_map(|(name, value)| Some((name.as_str(), value.as_long_string()?.as_bytes())));
    Message::new(&headers.collect::<Vec<_>>(), &delivery.data)
}
