//! Where to start in a partition, and whether what follows the bookmark is still there.
//!
//! The client does not tell a topic's id. So a partition is known by a record that was read from it: if another stands
//! at that offset, the topic was made anew, or its log was cut short.

use std::fmt;
use std::time::Duration;

use outbox_broker::error::ConnectError;
use outbox_broker::kafka::Tokens;
use outbox_runtime::EventId;
use rdkafka::client::{ClientContext, OAuthToken};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{ClientConfig, Message as _, Offset, TopicPartitionList};

use super::record::message;
use crate::database::positions::{Bookmark, Bookmarks};
use crate::source::bookmarks::Gap;

/// It displays as the name of its bookmark.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Partition {
    pub topic: String,
    pub number: i32,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub offset: u64,
    pub id: EventId,
}

pub(super) struct Start {
    pub offset: u64,
    pub mark: Option<Mark>,
    pub gap: Option<Gap>,
}

impl Partition {
    pub fn all_of(list: &TopicPartitionList) -> Vec<Self> {
        list.elements()
            .iter()
            .map(|one| Self {
                topic: one.topic().to_owned(),
                number: one.partition(),
            })
            .collect()
    }

    pub fn parse(source: &str) -> Option<Self> {
        let (number, topic) = source.strip_prefix("partition ")?.split_once(" of ")?;
        Some(Self {
            topic: topic.to_owned(),
            number: number.parse().ok()?,
        })
    }

    fn at(&self, offset: Offset) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.topic, self.number, offset)
            .map(|()| list)
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of {}", self.number, self.topic)
    }
}

impl Mark {
    fn parse(identity: &str) -> Option<Self> {
        let (offset, id) = identity.split_once(' ')?;
        Some(Self {
            offset: offset.parse().ok()?,
            id: id.parse().ok()?,
        })
    }
}

impl Start {
    pub fn bookmark(&self) -> Bookmark {
        let identity = self
            .mark
            .map(|Mark { offset, id }| format!("{offset} {id}"));
        Bookmark {
            is_at_gap: self.gap.is_some(),
            ..Bookmark::at(self.offset, identity.unwrap_or_default())
        }
    }
}

/// It blocks. Its client joins no group.
pub(super) fn find(
    mut config: ClientConfig,
    tokens: Tokens,
    timeout: Duration,
    partitions: Vec<Partition>,
    stored: &Bookmarks,
) -> Result<Vec<(Partition, Start)>, ConnectError> {
    if partitions.is_empty() {
        return Ok(Vec::new());
    }
    let wants_history = !matches!(
        config.get("auto.offset.reset"),
        Some("latest" | "largest" | "end")
    );
    config
        .set("enable.auto.commit", "false")
        .set("enable.partition.eof", "true")
        .set("auto.offset.reset", "earliest")
        .set("fetch.wait.max.ms", "1")
        .set("queued.min.messages", "1");
    let client: BaseConsumer<_> = config
        .create_with_context(Login(tokens))
        .map_err(ConnectError::new)?;
    // The client connects only once a poll has given it a token, if it needs one.
    drop(client.poll(Duration::ZERO));
    let probe = Probe {
        client,
        timeout,
        wants_history,
    };
    let start =
        |partition: Partition| match probe.start(&partition, stored.get(&partition.to_string())) {
            Ok(start) => Ok((partition, start)),
            Err(error) => Err(ConnectError::new(format_args!(
                "cannot find the place in {partition}: {error}"
            ))),
        };
    partitions.into_iter().map(start).collect()
}

struct Login(Tokens);

impl ClientContext for Login {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(
        &self,
        _: Option<&str>,
    ) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.0.current()
    }
}

impl ConsumerContext for Login {}

struct Probe {
    client: BaseConsumer<Login>,
    timeout: Duration,
    wants_history: bool,
}

impl Probe {
    fn start(&self, partition: &Partition, bookmark: Option<&Bookmark>) -> KafkaResult<Start> {
        let (low, high) =
            self.client
                .fetch_watermarks(&partition.topic, partition.number, self.timeout)?;
        let (low, high) = (low.cast_unsigned(), high.cast_unsigned());
        let (offset, mark) = match bookmark {
            Some(Bookmark {
                position: Some(position),
                identity,
                ..
            }) => (*position, Mark::parse(identity)),
            Some(_) => (low, None),
            None => (
                self.committed(partition)?
                    .unwrap_or(if self.wants_history { low } else { high }),
                None,
            ),
        };
        let gap = match mark {
            _ if offset > high => Some(Gap::MadeAnew),
            Some(mark) if mark.offset >= high => Some(Gap::MadeAnew),
            Some(mark) if mark.offset >= low && self.has_another_at(partition, mark)? => {
                Some(Gap::MadeAnew)
            }
            _ => (offset < low).then(|| Gap::Removed(low - offset)),
        };
        Ok(Start { offset, mark, gap })
    }

    fn committed(&self, partition: &Partition) -> KafkaResult<Option<u64>> {
        let found = self
            .client
            .committed_offsets(partition.at(Offset::Invalid)?, self.timeout)?;
        let offsets = found.elements();
        offsets.iter().try_for_each(TopicPartitionListElem::error)?;
        Ok(offsets
            .first()
            .and_then(|one| u64::try_from(one.offset().to_raw()?).ok()))
    }

    /// Compaction may have left no record there, which says nothing.
    fn has_another_at(&self, partition: &Partition, mark: Mark) -> KafkaResult<bool> {
        self.client
            .assign(&partition.at(Offset::Offset(mark.offset.cast_signed()))?)?;
        match self.client.poll(self.timeout) {
            Some(Ok(record)) => Ok(
                record.offset().cast_unsigned() == mark.offset && message(&record).id != mark.id
            ),
            Some(Err(KafkaError::PartitionEOF(_))) => Ok(false),
            Some(Err(error)) => Err(error),
            None => Err(KafkaError::NoMessageReceived),
        }
    }
}
