//! Chooses a message's partition. librdkafka would hash over however many the topic has at that moment.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::producer::{FutureProducer, Producer};

use super::producer::{Quiet, code};
use crate::message::Message;

/// How often a busy topic's partitions are counted again.
const RECOUNT: Duration = Duration::from_secs(2);

/// The hash of a key, as one of librdkafka's partitioners computes it.
pub(super) type Partitioner = fn(&[u8]) -> u32;

/// Each has a form that ends in `_random`, which differs only for an empty key.
pub(super) fn partitioner(name: &str) -> Option<Partitioner> {
    const CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    match name.trim_end_matches("_random") {
        "murmur2" => Some(|key| murmur2::murmur2(key, murmur2::KAFKA_SEED) & 0x7fff_ffff),
        "consistent" => Some(|key| CRC.checksum(key)),
        "fnv1a" => Some(|key| {
            let mix = |hash: u32, byte: &u8| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
            key.iter()
                .fold(0x811c_9dc5, mix)
                .cast_signed()
                .unsigned_abs()
        }),
        _ => None,
    }
}

/// How many partitions a topic has.
pub(super) struct Available {
    cluster: String,
    count: AtomicU32,
    next_count: Mutex<Instant>,
}

impl Available {
    pub async fn count(
        producer: Arc<FutureProducer<Quiet>>,
        topic: String,
        timeout: Duration,
    ) -> Result<Self, Code> {
        let ask = move || {
            let metadata = producer.client().fetch_metadata(Some(&topic), timeout);
            let metadata = metadata.map_err(|error| code(&error))?;
            let found = metadata.topics().first().ok_or(Code::UnknownTopic)?;
            match (found.error(), u32::try_from(found.partitions().len())) {
                (None, Ok(count @ 1..)) => Ok((
                    producer
                        .client()
                        .fetch_cluster_id(timeout)
                        .ok_or(Code::OperationTimedOut)?,
                    count,
                )),
                (error, _) => Err(error.map_or(Code::LeaderNotAvailable, Code::from)),
            }
        };
        let (cluster, count) = tokio::task::spawn_blocking(ask)
            .await
            .unwrap_or(Err(Code::BrokerDestroy))?;
        Ok(Self {
            cluster,
            count: count.into(),
            next_count: Mutex::new(Instant::now() + RECOUNT),
        })
    }

    /// Counts again in the background if that is due, so that a silent broker delays no other broker's partitions.
    pub fn refresh(self: &Arc<Self>, producer: &Arc<FutureProducer<Quiet>>, message: &Message) {
        let mut next_count = self
            .next_count
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if Instant::now() < *next_count {
            return;
        }
        *next_count = Instant::now() + RECOUNT;
        let (this, producer, message) = (Arc::clone(self), Arc::clone(producer), message.clone());
        tokio::spawn(async move {
            if let Ok(counted) = Self::count(producer, message.topic(), RECOUNT).await {
                this.count
                    .store(counted.count.into_inner(), Ordering::Relaxed);
                // This notes a growth. The next publish reports a failure.
                this.used(&message).await.ok();
            }
        });
    }

    /// How many of them the message's outbox hashes its keys over.
    pub async fn used(&self, message: &Message) -> Result<u32, String> {
        let available = self.count.load(Ordering::Relaxed);
        match &message.0.naming.partitions {
            Some(remembered) => {
                remembered
                    .used(&self.cluster, &message.topic(), available)
                    .await
            }
            None => Ok(available),
        }
    }
}
