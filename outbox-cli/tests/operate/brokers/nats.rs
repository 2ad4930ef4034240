//! NATS, with a stream for each aggregate.

use async_nats::jetstream::{self, Context, stream};
use outbox_testbed::Proxy;

use super::{Broker, Delivery, LIMIT};

pub struct Nats {
    pub server: outbox_testbed::Nats,
    proxy: Proxy,
}

pub async fn connect(port: u16) -> Result<Context, async_nats::Error> {
    Ok(jetstream::new(async_nats::connect(format!("127.0.0.1:{port}")).await?))
}

pub fn stream(aggregate: &str, limit: usize) -> stream::Config {
    let (subjects, max_message_size) = (vec![format!("outbox.event.{aggregate}")], limit.try_into().unwrap());
    stream::Config { name: aggregate.to_owned(), subjects, max_message_size, ..stream::Config::default() }
}

pub fn delivery(headers: &async_nats::HeaderMap, body: &[u8]) -> Delivery {
    let headers = headers.iter().map(|(name, values)| (name.to_string(), values[0].as_str().into()));
    Delivery { headers: headers.collect(), body: body.to_vec() }
}

impl Broker for Nats {
    async fn start() -> Self {
        let server = outbox_testbed::Nats::start(&[]);
        Self { proxy: Proxy::start(server.port), server }
    }

    fn url(&self) -> String {
        format!("nats://127.0.0.1:{}?timeout_ms=3000", self.proxy.port)
    }

    async fn create(&mut self, aggregate: &str) {
        connect(self.server.port).await.unwrap().create_stream(stream(aggregate, LIMIT)).await.unwrap();
    }

    async fn take(&mut self, aggregate: &str) -> Vec<Delivery> {
        let stream = connect(self.server.port).await.unwrap().get_stream(aggregate).await.unwrap();
        let mut deliveries = Vec::new();
        for sequence in 1..=stream.cached_info().state.last_sequence {
            let message = stream.get_raw_message(sequence).await.unwrap();
            deliveries.push(delivery(&message.headers, &message.payload));
        }
        deliveries
    }

    async fn raise_limit(&mut self, aggregate: &str) {
        connect(self.server.port).await.unwrap().update_stream(stream(aggregate, 3 * LIMIT)).await.unwrap();
    }

    fn stop(&mut self) {
        self.server.server.kill();
    }

    fn restart(&mut self) {
        self.server.server.start();
    }

    fn go_silent(&mut self) {
        self.proxy.silence();
    }
}
