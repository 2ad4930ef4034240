//! Kafka. The group shares the partitions out, and a partition's offset moves only over a finished prefix.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::kafka::{self, Role};
use rdkafka::consumer::{
    BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance, StreamConsumer,
};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{ClientConfig, ClientContext, Message as _, Offset, TopicPartitionList};
use tokio::sync::oneshot;

use super::intake::Intake;
use super::reader::{Reader, Subscription};
use super::session::{Receipt, Session};
use crate::message::Message;

const DEFAULTS: [(&str, &str); 7] = [
    ("auto.offset.reset", "earliest"),
    ("auto.commit.interval.ms", "500"),
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
    // The client's own queue is 64 MB by default, and once it is full the client rests for a second.
    ("queued.max.messages.kbytes", "1024"),
    ("queued.min.messages", "5000"),
    ("fetch.queue.backoff.ms", "10"),
];
/// The promises rest on these.
const FIXED: [(&str, &str); 3] = [
    ("enable.auto.offset.store", "false"),
    ("enable.auto.commit", "true"),
    ("enable.partition.eof", "false"),
];
/// How long the intake may be full before the partitions are paused, so that the client can go on polling.
const STALL: Duration = Duration::from_millis(500);

pub(super) struct Kafka {
    config: ClientConfig,
    timeout: Duration,
}

/// A member of the group. Dropping it leaves the group, on a thread of its own, since that blocks.
struct Member {
    client: Arc<StreamConsumer<Partitions>>,
    _dropped: std::sync::mpsc::Sender<()>,
}

#[derive(Default)]
struct Partitions {
    sessions: Mutex<HashMap<(String, i32), Session>>,
    /// A failed request says only that it timed out.
    last_error: Mutex<Option<String>>,
}

impl Kafka {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let (timeout, mut config) = (address.timeout()?, ClientConfig::new());
        for (name, value) in DEFAULTS.into_iter().chain(FIXED) {
            config.set(name, value);
        }
        kafka::configure(address, &mut config)?;
        let effective = kafka::effective(address, &config)?;
        if let Some((name, value)) = FIXED
            .iter()
            .find(|(name, value)| effective.get(name).is_ok_and(|is| is != *value))
        {
            return Err(address.error(format!(
                "sets `{name}`, which must stay `{value}`, or events could be lost: remove it"
            )));
        }
        kafka::refuse_ignored(address, &config, Role::Consumer)?;
        Ok(Self { config, timeout })
    }

    /// Also gives what tells that it has left.
    fn member(
        &self,
        subscription: &Subscription,
    ) -> Result<(Member, oneshot::Receiver<()>), ConnectError> {
        let mut config = self.config.clone();
        config.set(
            "group.id",
            self.config.get("group.id").unwrap_or(subscription.name),
        );
        let client = Arc::new(
            config
                .create_with_context(Partitions::default())
                .map_err(ConnectError::new)?,
        );
        let ((dropped, until_dropped), (left, has_left)) =
            (std::sync::mpsc::channel(), oneshot::channel());
        let last = Arc::clone(&client);
        let leave = move || drop((until_dropped.recv(), last, left));
        std::thread::Builder::new()
            .name("outbox-kafka".to_owned())
            .spawn(leave)
            .map_err(ConnectError::new)?;
        Ok((
            Member {
                client,
                _dropped: dropped,
            },
            has_left,
        ))
    }
}

#[async_trait]
impl Reader for Kafka {
    fn needs_lease(&self) -> bool {
        false
    }

    async fn prepare(&self, subscription: &Subscription) -> Result<(), ConnectError> {
        self.member(subscription)?
            .0
            .look_for(&subscription.topics, self.timeout)
            .await
    }

    async fn read(&self, subscription: &Subscription, intake: &Intake) -> Result<(), ConnectError> {
        let (member, has_left) = self.member(subscription)?;
        let topics: Vec<_> = subscription.topics.iter().map(String::as_str).collect();
        member
            .client
            .subscribe(&topics)
            .map_err(ConnectError::new)?;
        let outcome = tokio::select! {
            error = member.fetch(intake) => Err(error),
            () = member.store_offsets() => Ok(()),
            () = member.watch(subscription, intake, self.timeout) => Ok(()),
            () = intake.closed() => Ok(()),
        };
        drop(member);
        drop(tokio::time::timeout(self.timeout, has_left).await);
        outcome
    }
}

impl Member {
    async fn fetch(&self, intake: &Intake) -> ConnectError {
        let (mut held, mut paused) = (VecDeque::<(Message, Receipt)>::new(), Vec::new());
        loop {
            if let Some((message, _)) = held.front() {
                tokio::select! {
                    biased;
                    room = intake.room_for(message) => {
                        held.pop_front().into_iter().zip([room]).for_each(|((message, receipt), room)| intake.put(message, receipt, room));
                    }
                    () = tokio::time::sleep(STALL), if paused.is_empty() => paused.extend(self.pause()),
                    // From a partition that is newly assigned.
                    next = self.next(), if !paused.is_empty() => match next {
                        Ok(next) => {
                            held.push_back(next);
                            paused.extend(self.pause());
                        }
                        Err(error) => return error,
                    },
                }
                continue;
            }
            // A partition stays paused when it is revoked and assigned again, so each list is resumed.
            if let Some(error) = paused
                .drain(..)
                .find_map(|partitions| self.client.resume(&partitions).err())
            {
                return ConnectError::new(error);
            }
            match self.next().await {
                Ok(next) => held.push_back(next),
                Err(error) => return error,
            }
        }
    }

    async fn next(&self) -> Result<(Message, Receipt), ConnectError> {
        loop {
            match self.client.recv().await {
                Ok(record) => {
                    let receipt = self.client.context().track(&record);
                    if receipt.is_first {
                        self.commit_up_to(&record);
                    }
                    return Ok((message(&record), receipt));
                }
                Err(error @ KafkaError::MessageConsumptionFatal(_)) => {
                    return Err(ConnectError::new(error));
                }
                // Without these it would wait in silence, though the broker answers.
                Err(KafkaError::MessageConsumption(
                    code @ (Code::GroupAuthorizationFailed
                    | Code::TopicAuthorizationFailed
                    | Code::InvalidSessionTimeout
                    | Code::InconsistentGroupProtocol
                    | Code::NotImplemented
                    | Code::BadCompression
                    | Code::AutoOffsetReset),
                )) => return Err(ConnectError::new(code)),
                Err(error) => tracing::debug!(%error, "Kafka's client tries again"),
            }
        }
    }

    /// By itself the client commits only offsets past the last one. If the log has become shorter, as when its topic is
    /// made anew, that one is too high, and a later member would skip what lies before it.
    fn commit_up_to(&self, record: &BorrowedMessage<'_>) {
        let (mut offsets, offset) = (TopicPartitionList::new(), Offset::Offset(record.offset()));
        let outcome = offsets
            .add_partition_offset(record.topic(), record.partition(), offset)
            .and_then(|()| self.client.store_offsets(&offsets))
            .and_then(|()| self.client.commit(&offsets, CommitMode::Async));
        if let Err(error) = outcome {
            tracing::debug!(%error, "cannot commit where a partition starts");
        }
    }

    fn pause(&self) -> Option<TopicPartitionList> {
        self.client
            .assignment()
            .ok()
            .filter(|partitions| self.client.pause(partitions).is_ok())
    }

    /// The client commits what is stored: now and then, when it gives up a partition, and when it leaves.
    async fn store_offsets(&self) {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            self.client.context().store_offsets(&*self.client);
        }
    }

    /// The client reconnects by itself, and does not say when it has.
    async fn watch(&self, subscription: &Subscription, intake: &Intake, timeout: Duration) {
        loop {
            tokio::time::sleep(Duration::from_secs(3)).await;
            let error = self.look_for(&subscription.topics, timeout).await.err();
            intake.report(error.map(|error| error.to_string()).as_deref());
        }
    }

    async fn look_for(&self, topics: &[String], timeout: Duration) -> Result<(), ConnectError> {
        for topic in topics {
            let (client, name, (answer, answered)) =
                (Arc::clone(&self.client), topic.clone(), oneshot::channel());
            // The runtime would wait for a blocking task of its own when it shuts down.
            let ask = move || {
                let topics = client.fetch_metadata(Some(&name), timeout);
                drop(answer.send(topics.map(|found| {
                    found
                        .topics()
                        .iter()
                        .find_map(|topic| topic.error().map(Code::from))
                })));
            };
            std::thread::Builder::new()
                .spawn(ask)
                .map_err(ConnectError::new)?;
            let problem = match answered.await.map_err(ConnectError::new)? {
                Ok(None | Some(Code::LeaderNotAvailable)) => continue,
                Ok(Some(Code::UnknownTopic | Code::UnknownTopicOrPartition)) => {
                    format!("the topic {topic} does not exist: create it")
                }
                Ok(Some(Code::TopicAuthorizationFailed)) => {
                    format!("this login may not read the topic {topic}: grant it that in an ACL")
                }
                Ok(Some(code)) => format!("the topic {topic} has the error {code}"),
                Err(error) => format!(
                    "{}; check the URL, and that the broker is running",
                    self.cause(&error)
                ),
            };
            return Err(ConnectError::new(problem));
        }
        Ok(())
    }

    fn cause(&self, error: &KafkaError) -> String {
        use futures_util::FutureExt;
        // Errors reach the context only through a poll. Without a subscription, nothing else does that.
        if self
            .client
            .subscription()
            .is_ok_and(|topics| topics.count() == 0)
        {
            while let Some(Err(_)) = self.client.recv().now_or_never() {}
        }
        lock(&self.client.context().last_error)
            .clone()
            .unwrap_or_else(|| error.to_string())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.client.context().store_offsets(&*self.client);
        lock(&self.client.context().sessions).clear();
    }
}

impl Partitions {
    fn track(&self, record: &BorrowedMessage<'_>) -> Receipt {
        let (mut sessions, offset) = (lock(&self.sessions), record.offset().cast_unsigned());
        let session = sessions
            .entry((record.topic().to_owned(), record.partition()))
            .or_default();
        // The client has gone back, as after a truncation.
        if session.has_passed(offset) {
            *session = Session::default();
        }
        session.track(offset)
    }

    fn store_offsets(&self, client: &impl Consumer<Self>) {
        let mut offsets = TopicPartitionList::new();
        for ((topic, partition), session) in &*lock(&self.sessions) {
            let progress = session.progress();
            if !progress.finished.is_empty() {
                let _ = offsets.add_partition_offset(
                    topic,
                    *partition,
                    Offset::Offset(progress.floor.cast_signed()),
                );
            }
        }
        // It fails for a partition that has just gone to another, who then drops the duplicates.
        if offsets.count() > 0 {
            let _ = client.store_offsets(&offsets);
        }
    }
}

impl ConsumerContext for Partitions {
    fn pre_rebalance(&self, client: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.store_offsets(client);
        let is_kept = |(topic, partition): &(String, i32)| match rebalance {
            Rebalance::Assign(changed) | Rebalance::Revoke(changed) => {
                changed.find_partition(topic, *partition).is_none()
            }
            Rebalance::Error(_) => false,
        };
        lock(&self.sessions).retain(|partition, _| is_kept(partition));
    }
}

impl ClientContext for Partitions {
    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) {
            *lock(&self.last_error) = Some(reason.to_owned());
        }
    }
}

fn message(record: &BorrowedMessage<'_>) -> Message {
    // The client panics on a name that is not UTF-8, and has no other way to read one. Such a header is left out.
    let headers = record.headers().into_iter().flat_map(|headers| {
        (0..headers.count()).filter_map(move |index| {
            catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok()?
        })
    });
    let mut headers: Vec<_> = headers
        .map(|header| (header.key, header.value.unwrap_or_default()))
        .collect();
    if headers.is_empty() {
        // It is all that a tombstone has.
        headers.extend(record.key().map(|key| ("key", key)));
    }
    Message::new(&headers, record.payload().unwrap_or_default()).at(format_args!(
        "{} {} {}",
        record.topic(),
        record.partition(),
        record.offset()
    ))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
