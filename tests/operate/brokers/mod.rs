//! Each destination, behind what the conformance suite needs of it.

pub mod kafka;
pub mod nats;
pub mod rabbitmq;
pub mod sqs;
pub mod webhook;

use std::collections::{BTreeMap, HashSet};

use outbox_runtime::Envelope;

/// A broker starts out refusing events larger than this.
pub const LIMIT: usize = 20_000;

pub trait Broker {
    async fn start() -> Self;
    /// What to pass to `--to`.
    fn url(&self) -> String;
    /// Makes a place for the events of an aggregate.
    async fn create(&mut self, aggregate: &str);
    /// All that has arrived for an aggregate, in order.
    async fn take(&mut self, aggregate: &str) -> Vec<Delivery>;
    /// Lets events of twice the limit through. The URL may change.
    async fn raise_limit(&mut self, aggregate: &str);
    fn stop(&mut self);
    fn restart(&mut self);
    /// Stops answering on the open connections, without closing them.
    fn go_silent(&mut self);
}

/// Three nodes, of which two are enough.
pub trait Cluster: Broker {
    async fn kill_leader(&mut self, aggregate: &str);
}

#[derive(Clone, Debug)]
pub struct Delivery {
    pub headers: BTreeMap<String, Vec<u8>>,
    pub body: Vec<u8>,
}

impl Delivery {
    pub fn envelope(&self) -> Envelope<'_> {
        Envelope::from_headers(&self.headers, &self.body).unwrap()
    }
}

/// Each key's first deliveries. A payload is a number, with any white space after it.
pub fn first_numbers(deliveries: &[Delivery]) -> BTreeMap<String, Vec<u32>> {
    let (mut ids, mut keys) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
    for envelope in deliveries
        .iter()
        .map(Delivery::envelope)
        .filter(|envelope| ids.insert(envelope.id()))
    {
        keys.entry(envelope.key().to_owned())
            .or_default()
            .push(serde_json::from_slice(envelope.payload()).unwrap());
    }
    keys
}
