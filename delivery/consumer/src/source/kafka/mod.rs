//! Kafka. The group shares the partitions out, and each is read from its bookmark, which moves only over a finished
//! prefix. The group's offsets follow the bookmarks, for the broker's own figure of the lag.

mod record;
mod start;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::FutureExt;
use outbox_broker::address::Address;
use outbox_broker::error::{AddressError, ConnectError};
use outbox_broker::kafka::{self, Role, Tokens};
use rdkafka::client::OAuthToken;
use rdkafka::consumer::{
    BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol, StreamConsumer,
};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientConfig, ClientContext, Message as _, Offset, TopicPartitionList};
use tokio::sync::{Notify, oneshot};

use self::record::message;
use self::start::{Mark, Partition, Start};
use super::bookmarks::keep_saving;
use super::intake::Intake;
use super::reader::{Reader, Subscription};
use super::session::{Receipt, Session};
use crate::database::positions::{Bookmark, Bookmarks};
use crate::message::Message;

const DEFAULTS: [(&str, &str); 5] = [
    ("auto.offset.reset", "earliest"),
    ("auto.commit.interval.ms", "500"),
    // The client's own queue is 64 MB by default, and once it is full the client rests for a second.
    ("queued.max.messages.kbytes", "1024"),
    ("queued.min.messages", "5000"),
    ("fetch.queue.backoff.ms", "10"),
];
/// With `group.protocol=consumer` the broker decides these, and the client refuses them.
const CLASSIC_DEFAULTS: [(&str, &str); 2] = [
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "1000"),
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
    tokens: Tokens,
    timeout: Duration,
}

/// A member of the group. Dropping it leaves the group, on a thread of its own, since that blocks.
struct Member {
    client: Arc<StreamConsumer<Partitions>>,
    _dropped: std::sync::mpsc::Sender<()>,
}

#[derive(Default)]
struct Partitions {
    reading: Mutex<HashMap<Partition, Reading>>,
    /// What the group has assigned, and the client does not read yet, since the bookmarks must be fetched first.
    offered: Mutex<Option<TopicPartitionList>>,
    is_offered: Notify,
    is_leaving: AtomicBool,
    /// A failed request says only that it timed out.
    last_error: Mutex<Option<String>>,
    tokens: Tokens,
}

struct Reading {
    session: Session,
    start: Start,
}

impl Kafka {
    pub fn new(address: &mut Address) -> Result<Self, AddressError> {
        let (timeout, mut config) = (address.timeout()?, ClientConfig::new());
        for (name, value) in DEFAULTS.into_iter().chain(FIXED) {
            config.set(name, value);
        }
        let tokens = kafka::configure(address, &mut config)?;
        for (name, value) in CLASSIC_DEFAULTS {
            if config.get("group.protocol") != Some("consumer") && config.get(name).is_none() {
                config.set(name, value);
            }
        }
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
        Ok(Self {
            config,
            tokens,
            timeout,
        })
    }

    fn config_for(&self, subscription: &Subscription) -> ClientConfig {
        let mut config = self.config.clone();
        config.set(
            "group.id",
            self.config.get("group.id").unwrap_or(subscription.name),
        );
        config
    }

    /// Where to read each of the partitions from. At a gap it fails.
    async fn starts(
        &self,
        subscription: &Subscription,
        intake: &Intake,
        partitions: Vec<Partition>,
    ) -> Result<Vec<(Partition, Start)>, ConnectError> {
        let keeper = &*intake.keeper;
        keeper
            .watch_for_restores()
            .await
            .map_err(ConnectError::new)?;
        let stored = keeper.load().await.map_err(ConnectError::new)?;
        let (config, timeout, known) =
            (self.config_for(subscription), self.timeout, stored.clone());
        let tokens = self.tokens.clone();
        let starts =
            on_a_thread(move || start::find(config, tokens, timeout, partitions, &known)).await??;
        let new = starts
            .iter()
            .map(|(partition, start)| (partition.to_string(), start.bookmark()));
        let new = new.filter(|(source, bookmark)| stored.get(source) != Some(bookmark));
        keeper
            .save(&new.collect())
            .await
            .map_err(ConnectError::new)?;
        let mut stopped = None;
        for (partition, start) in &starts {
            if let Some(gap) = &start.gap {
                stopped = Some(
                    gap.stop(keeper, subscription.name, &partition.to_string())
                        .await,
                );
            }
        }
        stopped.map_or(Ok(starts), Err)
    }

    async fn accept_offers(
        &self,
        member: &Member,
        subscription: &Subscription,
        intake: &Intake,
    ) -> Result<(), ConnectError> {
        let context = member.client.context();
        loop {
            context.is_offered.notified().await;
            let Some(offered) = lock(&context.offered).as_ref().map(Partition::all_of) else {
                continue;
            };
            let starts = self.starts(subscription, intake, offered.clone()).await?;
            if lock(&context.offered)
                .take_if(|still| Partition::all_of(still) == offered)
                .is_none()
            {
                continue;
            }
            let mut offsets = TopicPartitionList::new();
            for (partition, start) in starts {
                let offset = Offset::Offset(start.offset.cast_signed());
                offsets
                    .add_partition_offset(&partition.topic, partition.number, offset)
                    .map_err(ConnectError::new)?;
                lock(&context.reading).insert(
                    partition,
                    Reading {
                        session: Session::default(),
                        start,
                    },
                );
            }
            assign(&*member.client, &offsets).map_err(ConnectError::new)?;
            intake.report(None);
        }
    }

    /// Also gives what tells that it has left.
    fn member(
        &self,
        subscription: &Subscription,
    ) -> Result<(Member, oneshot::Receiver<()>), ConnectError> {
        let mut config = self.config_for(subscription);
        // The user's choice holds only for a partition that has no bookmark.
        config.set("auto.offset.reset", "error");
        let context = Partitions {
            tokens: self.tokens.clone(),
            ..Partitions::default()
        };
        let client: Arc<StreamConsumer<_>> = Arc::new(
            config
                .create_with_context(context)
                .map_err(ConnectError::new)?,
        );
        if self.tokens.has_issuer() {
            // The client connects only once a poll has given it a token. It has no subscription yet, so no record is lost.
            drop(client.recv().now_or_never());
        }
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
        if self.tokens.has_issuer() {
            let tokens = self.tokens.clone();
            on_a_thread(move || tokens.current().map(drop).map_err(ConnectError::new)).await??;
        }
        self.member(subscription)?
            .0
            .look_for(&subscription.topics, self.timeout)
            .await
    }

    async fn read(&self, subscription: &Subscription, intake: &Intake) -> Result<(), ConnectError> {
        // To join the group only to stop would disturb its other members.
        let stored = intake.keeper.load().await.map_err(ConnectError::new)?;
        let at_gaps = stored.iter().filter(|(_, bookmark)| bookmark.is_at_gap);
        let at_gaps = at_gaps.filter_map(|(source, _)| Partition::parse(source));
        self.starts(
            subscription,
            intake,
            at_gaps
                .filter(|one| subscription.topics.contains(&one.topic))
                .collect(),
        )
        .await?;

        let (member, has_left) = self.member(subscription)?;
        let topics: Vec<_> = subscription.topics.iter().map(String::as_str).collect();
        member
            .client
            .subscribe(&topics)
            .map_err(ConnectError::new)?;
        let outcome = tokio::select! {
            error = member.fetch(intake) => Err(error),
            failed = self.accept_offers(&member, subscription, intake) => failed,
            () = member.store_offsets() => Ok(()),
            () = keep_saving(&*intake.keeper, || member.bookmarks()) => Ok(()),
            () = member.watch(subscription, intake, self.timeout) => Ok(()),
            () = intake.closed() => Ok(()),
        };
        let bookmarks = member.bookmarks();
        drop(member);
        // If this fails, the bookmarks lag.
        drop(intake.keeper.save(&bookmarks).await);
        drop(tokio::time::timeout(self.timeout, has_left).await);
        outcome
    }
}

impl Member {
    /// What it has fetched may be gone from the broker, so that is finished before it gives up.
    async fn fetch(&self, intake: &Intake) -> ConnectError {
        let mut held = VecDeque::new();
        let error = self.fetch_into(&mut held, intake).await;
        for (message, receipt) in held {
            intake.send(message, receipt).await;
        }
        while !lock(&self.client.context().reading)
            .values()
            .all(|reading| reading.session.is_idle())
        {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        error
    }

    async fn fetch_into(
        &self,
        held: &mut VecDeque<(Message, Receipt)>,
        intake: &Intake,
    ) -> ConnectError {
        let mut paused = Vec::new();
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
                    let message = message(&record);
                    let Some(receipt) = self.client.context().track(&record, &message)? else {
                        continue;
                    };
                    if receipt.is_first {
                        self.commit_up_to(&record);
                    }
                    return Ok((message, receipt));
                }
                Err(error @ KafkaError::MessageConsumptionFatal(_)) => {
                    return Err(ConnectError::new(error));
                }
                // With these it would wait in silence, though the broker answers, or read on in another topic of that name.
                Err(KafkaError::MessageConsumption(
                    code @ (Code::GroupAuthorizationFailed
                    | Code::TopicAuthorizationFailed
                    | Code::InvalidSessionTimeout
                    | Code::InconsistentGroupProtocol
                    | Code::NotImplemented
                    | Code::BadCompression
                    | Code::AutoOffsetReset
                    | Code::UnknownPartition
                    | Code::UnknownTopicOrPartition),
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

    fn bookmarks(&self) -> Bookmarks {
        // It has passed the markers of transactions too, which retention removes like any record.
        let fetched = self.client.position().unwrap_or_default();
        let bookmark = |(partition, Reading { session, start }): (&Partition, &Reading)| {
            let fetched = fetched
                .find_partition(&partition.topic, partition.number)
                .filter(|_| session.is_idle());
            let fetched = fetched.and_then(|found| u64::try_from(found.offset().to_raw()?).ok());
            let position = session.floor().max(fetched).unwrap_or(start.offset);
            (
                partition.to_string(),
                Bookmark {
                    position: Some(position),
                    ..start.bookmark()
                },
            )
        };
        lock(&self.client.context().reading)
            .iter()
            .map(bookmark)
            .collect()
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
            let (client, name) = (Arc::clone(&self.client), topic.clone());
            let ask = move || {
                let found = client.fetch_metadata(Some(&name), timeout)?;
                Ok(found
                    .topics()
                    .iter()
                    .find_map(|topic| topic.error().map(Code::from)))
            };
            let problem = match on_a_thread(ask).await? {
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
        let context = self.client.context();
        context.store_offsets(&*self.client);
        lock(&context.reading).clear();
        // The client cannot leave while an assignment is unanswered.
        context.is_leaving.store(true, Ordering::Relaxed);
        if let Some(offered) = lock(&context.offered).take() {
            let _ = assign(&*self.client, &offered);
        }
    }
}

impl Partitions {
    /// `None` for a partition that has just gone to another.
    fn track(
        &self,
        record: &BorrowedMessage<'_>,
        message: &Message,
    ) -> Result<Option<Receipt>, ConnectError> {
        let (mut all, offset) = (lock(&self.reading), record.offset().cast_unsigned());
        let partition = Partition {
            topic: record.topic().to_owned(),
            number: record.partition(),
        };
        let Some(reading) = all.get_mut(&partition) else {
            return Ok(None);
        };
        if reading.session.has_passed(offset) {
            return Err(ConnectError::new(format_args!(
                "{partition} has gone back, as after a truncation"
            )));
        }
        reading.start.mark = Some(Mark {
            offset,
            id: message.id,
        });
        Ok(Some(reading.session.track(offset)))
    }

    fn store_offsets(&self, client: &impl Consumer<Self>) {
        let mut offsets = TopicPartitionList::new();
        for (partition, Reading { session, .. }) in &*lock(&self.reading) {
            let progress = session.progress();
            if !progress.finished.is_empty() {
                let _ = offsets.add_partition_offset(
                    &partition.topic,
                    partition.number,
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
    fn rebalance(
        &self,
        client: &BaseConsumer<Self>,
        change: RDKafkaRespErr,
        partitions: &mut TopicPartitionList,
    ) {
        let outcome = if change != RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            self.store_offsets(client);
            *lock(&self.offered) = None;
            if matches!(client.rebalance_protocol(), RebalanceProtocol::Cooperative) {
                lock(&self.reading)
                    .retain(|own, _| partitions.find_partition(&own.topic, own.number).is_none());
                client.incremental_unassign(partitions)
            } else {
                lock(&self.reading).clear();
                client.unassign()
            }
        } else if self.is_leaving.load(Ordering::Relaxed) {
            assign(client, partitions)
        } else {
            *lock(&self.offered) = Some(partitions.clone());
            return self.is_offered.notify_one();
        };
        if let Err(error) = outcome {
            tracing::debug!(%error, "cannot follow the group's change");
        }
    }
}

impl ClientContext for Partitions {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(
        &self,
        _: Option<&str>,
    ) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.tokens.current()
    }

    fn log(&self, _: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!(facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(Code::AllBrokersDown) {
            *lock(&self.last_error) = Some(reason.to_owned());
        }
    }
}

fn assign(client: &impl Consumer<Partitions>, partitions: &TopicPartitionList) -> KafkaResult<()> {
    match client.rebalance_protocol() {
        RebalanceProtocol::Cooperative => client.incremental_assign(partitions),
        _ => client.assign(partitions),
    }
}

/// The runtime would wait for a blocking task of its own when it shuts down.
async fn on_a_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ConnectError> {
    let (answer, answered) = oneshot::channel();
    std::thread::Builder::new()
        .spawn(move || drop(answer.send(work())))
        .map_err(ConnectError::new)?;
    answered.await.map_err(ConnectError::new)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
