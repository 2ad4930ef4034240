//! Whether a subject's stream keeps what it acknowledges. One with interest retention acknowledges a message that no
//! consumer wants, and drops it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_nats::{Client, Request, RequestErrorKind};
use outbox_broker::nats::matches;
use serde_json::{Value, json};

use outbox_broker::sink::Failure;

/// How long a stream's retention is not asked for again, and how long that question may then take.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retention {
    Always,
    /// It has a consumer for the subject. It may remember the id of a message that it has dropped before that.
    ByInterest,
    /// No stream takes the subject in this JetStream domain.
    NoStream,
}

pub(super) enum Obstacle {
    Refused(Failure),
    /// The connection may be dead.
    Silent(Failure),
}

#[derive(Default)]
pub(super) struct Streams(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Subject>>>>);

#[derive(Default)]
struct Subject {
    /// Empty for that of the connected server.
    domain: String,
    stream: Option<String>,
    /// When the last look began, and what it found.
    found: Option<(Instant, Result<Retention, Failure>)>,
}

impl Streams {
    /// An interest in the subject is looked for after this call began. All who wait for one look share it.
    pub async fn retention(
        &self,
        client: &Client,
        name: &str,
        timeout: Duration,
    ) -> Result<Retention, Obstacle> {
        let (asked_at, subject) = (Instant::now(), self.subject(name));
        let mut subject = subject.lock().await;
        let mut keeps = false;
        if let Some((at, found)) = &subject.found {
            keeps = matches!(found, Ok(Retention::Always));
            if asked_at <= *at || keeps && asked_at < *at + TRUSTED_FOR {
                return found.clone().map_err(Obstacle::Refused);
            }
        }
        let started = Instant::now();
        let timeout = if keeps {
            timeout.min(TRUSTED_FOR)
        } else {
            timeout
        };
        let (at, found) = match subject.look(client, name, timeout).await {
            // The publish itself shows whether the stream is well.
            Err(Obstacle::Silent(_)) if keeps => (Instant::now(), Ok(Retention::Always)),
            found => (started, found),
        };
        let shared = found
            .as_ref()
            .copied()
            .map_err(|(Obstacle::Refused(failure) | Obstacle::Silent(failure))| failure.clone());
        subject.found = Some((at, shared));
        found
    }

    /// A stream behind a leaf node names its domain when it acknowledges.
    pub async fn set_domain(&self, name: &str, domain: String) {
        self.subject(name).lock().await.domain = domain;
    }

    fn subject(&self, name: &str) -> Arc<tokio::sync::Mutex<Subject>> {
        let mut subjects = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(subjects.entry(name.to_owned()).or_default())
    }
}

impl Subject {
    async fn look(
        &mut self,
        client: &Client,
        subject: &str,
        timeout: Duration,
    ) -> Result<Retention, Obstacle> {
        let api = match self.domain.as_str() {
            "" => "$JS.API".to_owned(),
            domain => format!("$JS.{domain}.API"),
        };
        let ask =
            async |what: &str, body| ask(client, format!("{api}.{what}"), &body, timeout).await;
        // To find a stream by its subject takes the cluster's leader, so the name is kept.
        let mut config = Value::Null;
        if let Some(stream) = &self.stream {
            config = ask(&format!("STREAM.INFO.{stream}"), json!({})).await?["config"].take();
        }
        if !filters(&config["subjects"]).any(|filter| matches(filter, subject)) {
            let names = ask("STREAM.NAMES", json!({ "subject": subject })).await?;
            self.stream = names["streams"][0].as_str().map(str::to_owned);
            if let Some(stream) = &self.stream {
                config = ask(&format!("STREAM.INFO.{stream}"), json!({})).await?["config"].take();
            }
        }
        let stream = match (&self.stream, config["retention"].as_str()) {
            (Some(stream), Some("interest")) => stream,
            (Some(_), Some(_)) => return Ok(Retention::Always),
            _ => return Ok(Retention::NoStream),
        };
        let mut offset = 0;
        loop {
            let page = ask(
                &format!("CONSUMER.LIST.{stream}"),
                json!({ "offset": offset }),
            )
            .await?;
            let consumers = page["consumers"].as_array().map_or(&[][..], Vec::as_slice);
            if consumers
                .iter()
                .any(|consumer| wants(&consumer["config"], subject))
            {
                return Ok(Retention::ByInterest);
            }
            if consumers.is_empty() {
                return Err(Obstacle::Refused(Failure::outage(format_args!(
                    "the stream {stream} has interest retention and no consumer of {subject}, so it would drop the event: \
                     create the consumer"
                ))));
            }
            offset += consumers.len();
        }
    }
}

/// Gives null where there is no JetStream, and its answer otherwise, which may be an error.
async fn ask(
    client: &Client,
    subject: String,
    body: &Value,
    timeout: Duration,
) -> Result<Value, Obstacle> {
    let request = Request::new()
        .payload(body.to_string().into())
        .timeout(Some(timeout));
    match client.send_request(subject.clone(), request).await {
        Ok(answer) => Ok(serde_json::from_slice(&answer.payload).unwrap_or_default()),
        Err(error) if error.kind() == RequestErrorKind::NoResponders => Ok(Value::Null),
        Err(error) => Err(Obstacle::Silent(Failure::outage(format_args!(
            "cannot ask how the stream retains events: {error}; if this login may not publish to {subject}, allow that"
        )))),
    }
}

fn wants(consumer: &Value, subject: &str) -> bool {
    let one = consumer["filter_subject"]
        .as_str()
        .filter(|filter| !filter.is_empty());
    let mut all = filters(&consumer["filter_subjects"]).chain(one).peekable();
    all.peek().is_none() || all.any(|filter| matches(filter, subject))
}

fn filters(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}
