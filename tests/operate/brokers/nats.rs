//! NATS, with a stream for each aggregate that every node replicates.

use std::time::Duration;

use async_nats::jetstream::{self, Context, stream};
use futures_util::{StreamExt, TryStreamExt};
use outbox_testbed::{NatsVersion, Proxy};

use super::{Broker, Cluster, Delivery, LIMIT};
use crate::rig::eventually;

/// One node of the system's server or of the newest, or three of version 2.10 or of the newest. The newest server's
/// streams take atomic batches.
pub struct Nats<const SERVER: u8 = SINGLE> {
    pub nodes: Vec<outbox_testbed::Nats>,
    pub proxies: Vec<Proxy>,
}

const SINGLE: u8 = 0;
pub const OLD_CLUSTER: u8 = 1;
pub const NEW_CLUSTER: u8 = 2;
pub const NEW_SINGLE: u8 = 3;

pub async fn connect(port: u16) -> Result<Context, async_nats::Error> {
    Ok(jetstream::new(
        async_nats::connect(format!("127.0.0.1:{port}")).await?,
    ))
}

pub fn stream(aggregate: &str, limit: usize) -> stream::Config {
    let (subjects, max_message_size) = (
        vec![format!("outbox.event.{aggregate}")],
        limit.try_into().unwrap(),
    );
    stream::Config {
        name: aggregate.to_owned(),
        subjects,
        max_message_size,
        ..stream::Config::default()
    }
}

pub fn delivery(headers: &async_nats::HeaderMap, body: &[u8]) -> Delivery {
    let headers = headers
        .iter()
        .map(|(name, values)| (name.to_string(), values[0].as_str().into()));
    Delivery {
        headers: headers.collect(),
        body: body.to_vec(),
    }
}

impl<const SERVER: u8> Nats<SERVER> {
    async fn context(&self) -> Result<Context, async_nats::Error> {
        let hosts: Vec<_> = self
            .nodes
            .iter()
            .map(|node| format!("127.0.0.1:{}", node.port))
            .collect();
        let mut context = jetstream::new(async_nats::connect(hosts).await?);
        // Without a leader, a request gets no answer.
        context.set_timeout(Duration::from_secs(1));
        Ok(context)
    }

    /// Creates or changes a stream.
    pub async fn configure(&self, config: stream::Config) {
        self.configure_with(config, SERVER >= NEW_CLUSTER).await;
    }

    pub async fn configure_with(&self, config: stream::Config, is_atomic: bool) {
        let config = stream::Config {
            num_replicas: self.nodes.len(),
            ..config
        };
        let configure = async || {
            let context = self.context().await?;
            context.create_or_update_stream(config.clone()).await?;
            if is_atomic {
                let mut atomic = serde_json::to_value(&config)?;
                atomic["allow_atomic"] = true.into();
                let subject = format!("STREAM.UPDATE.{}", config.name);
                let answer: serde_json::Value = context.request(subject, &atomic).await?;
                if answer["config"]["allow_atomic"] != true {
                    return Err(answer.to_string().into());
                }
            }
            Ok(())
        };
        eventually("the stream is configured", configure).await;
    }

    async fn read(&self, aggregate: &str) -> Result<Vec<Delivery>, async_nats::Error> {
        let stream = &self.context().await?.get_stream(aggregate).await?;
        let sequences = futures_util::stream::iter(1..=stream.cached_info().state.last_sequence);
        let messages = sequences
            .map(|sequence| stream.get_raw_message(sequence))
            .buffered(50);
        Ok(messages
            .map_ok(|message| delivery(&message.headers, &message.payload))
            .try_collect()
            .await?)
    }
}

impl<const SERVER: u8> Broker for Nats<SERVER> {
    async fn start() -> Self {
        // About one first election in 80 on 2.10 ends with "Decreasing our clustersize: 3 -> 2". The third node is
        // connected but never added, so the cluster places no replicated stream.
        for _ in 0..4 {
            let nodes = match SERVER {
                OLD_CLUSTER => outbox_testbed::Nats::cluster(NatsVersion::Old),
                NEW_CLUSTER => outbox_testbed::Nats::cluster(NatsVersion::Newest),
                NEW_SINGLE => vec![outbox_testbed::Nats::of_version(NatsVersion::Newest, &[])],
                _ => vec![outbox_testbed::Nats::start(&[])],
            };
            let nats = Self {
                proxies: nodes
                    .iter()
                    .map(|node| Proxy::speaking(outbox_testbed::Protocol::Nats, node.port))
                    .collect(),
                nodes,
            };
            if tokio::time::timeout(
                Duration::from_secs(25),
                nats.configure(stream("formed", LIMIT)),
            )
            .await
            .is_ok()
            {
                return nats;
            }
            nats.nodes
                .iter()
                .for_each(|node| eprintln!("{}", node.server.log()));
        }
        panic!("the cluster did not form");
    }

    fn url(&self) -> String {
        let urls: Vec<_> = self
            .proxies
            .iter()
            .map(|proxy| format!("nats://127.0.0.1:{}", proxy.port))
            .collect();
        format!("{}?timeout_ms=3000", urls.join(","))
    }

    async fn create(&mut self, aggregate: &str) {
        self.configure(stream(aggregate, LIMIT)).await;
    }

    async fn take(&mut self, aggregate: &str) -> Vec<Delivery> {
        eventually("the stream is read", async || self.read(aggregate).await).await
    }

    async fn raise_limit(&mut self, aggregate: &str) {
        self.configure(stream(aggregate, 3 * LIMIT)).await;
    }

    /// Stops a majority.
    fn stop(&mut self) {
        self.nodes
            .iter_mut()
            .take(2)
            .for_each(|node| node.server.kill());
    }

    fn restart(&mut self) {
        self.nodes
            .iter_mut()
            .take(2)
            .for_each(|node| node.server.start());
    }

    fn go_silent(&mut self) {
        self.proxies.iter().for_each(Proxy::silence);
    }
}

impl<const SERVER: u8> Cluster for Nats<SERVER> {
    async fn kill_leader(&mut self, aggregate: &str) {
        let leader = async || {
            let cluster = self
                .context()
                .await?
                .get_stream(aggregate)
                .await?
                .cached_info()
                .cluster
                .clone();
            Ok(cluster
                .and_then(|cluster| cluster.leader)
                .ok_or("no leader")?
                .parse::<usize>()?)
        };
        let leader = eventually("the stream has a leader", leader).await;
        self.nodes[leader].server.kill();
    }
}
