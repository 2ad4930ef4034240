//! Several events of one key in flight.
//!
//! A broker takes an idempotent producer's batch only if its sequence number follows that of the last one it took. So
//! once it has refused a batch, it refuses all later ones. Three things would get round that, and each is closed:
//!
//! - librdkafka would start a new sequence, and send the later ones again. `enable.gapless.guarantee` ends the producer
//!   instead. So runs have a producer of their own, and single events go on.
//! - It would drop a message that has run out of time or retries, and send the next. So neither has a limit, and the
//!   producer is given up when a run is late.
//! - A partition that does not know the producer takes any number. So a run's first event goes alone, and the rest
//!   follow only once that has an offset.

use std::time::Duration;

use outbox_broker::link::Link;
use rdkafka::ClientConfig;
use rdkafka::producer::{FutureProducer, Producer};

use super::producer::{self, Quiet, delivered, enqueue, produce};
use crate::message::Message;

pub(super) struct Runs {
    config: ClientConfig,
    link: Link<FutureProducer<Quiet>>,
    last_error: Quiet,
    timeout: Duration,
}

impl Runs {
    pub fn new(mut config: ClientConfig, timeout: Duration, last_error: Quiet) -> Self {
        for name in [
            "message.timeout.ms",
            "delivery.timeout.ms",
            "retries",
            "message.send.max.retries",
        ] {
            config.remove(name).remove(&format!("topic.{name}"));
        }
        config
            .set("enable.gapless.guarantee", "true")
            .set("message.timeout.ms", "0");
        Self {
            config,
            link: Link::default(),
            last_error,
            timeout,
        }
    }

    /// Gives how many of the first events are confirmed, or `None` if the broker has not answered at all.
    pub async fn send(&self, run: &[Message], partition: i32) -> Option<usize> {
        let create = || async { producer::create(&self.config, &self.last_error) };
        let Ok(producer) = self.link.get(create).await else {
            return Some(0);
        };
        let mut confirmed = 0;
        let sending = send_in_order(&producer, run, partition, &mut confirmed);
        let is_late = tokio::time::timeout(self.timeout, sending).await.is_err();
        if is_late || producer.client().fatal_error().is_some() {
            self.link.reset(&producer).await;
            // To drop it waits for its threads.
            tokio::task::spawn_blocking(move || drop(producer));
        }
        (confirmed > 0 || !is_late).then_some(confirmed)
    }
}

async fn send_in_order(
    producer: &FutureProducer<Quiet>,
    run: &[Message],
    partition: i32,
    confirmed: &mut usize,
) {
    if produce(producer, &run[0], partition).await.is_err() {
        return;
    }
    *confirmed = 1;
    let deliveries: Vec<_> = run[1..]
        .iter()
        .map_while(|message| enqueue(producer, message, partition).ok())
        .collect();
    for delivery in deliveries {
        if delivered(delivery).await.is_err() {
            return;
        }
        *confirmed += 1;
    }
}
