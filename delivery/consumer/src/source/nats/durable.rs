//! A durable pull consumer on one stream. Its configuration is kept as JSON, so that a change drops no setting of a
//! newer server.

use std::collections::BTreeSet;
use std::time::Duration;

use async_nats::jetstream::Context;
use outbox_broker::error::ConnectError;
use serde::Deserialize;
use serde_json::{Value, json};

const NOT_FOUND: u64 = 10014;

pub(super) struct Durable {
    pub context: Context,
    pub stream: String,
    pub name: &'static str,
    pub topics: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Info {
    pub config: Value,
    pub created: String,
    pub delivered: Position,
    pub ack_floor: Position,
    pub num_ack_pending: u64,
    pub num_pending: u64,
}

#[derive(Deserialize)]
pub(super) struct Position {
    /// Counts the deliveries.
    pub consumer_seq: u64,
    pub stream_seq: u64,
}

impl Durable {
    /// Creates it, or checks it and widens its filter.
    pub async fn ensure(&self) -> Result<Info, ConnectError> {
        let (mut config, mut filters) = match self.info().await? {
            Some(info) => {
                self.check(&info.config)?;
                if self.topics.iter().all(|topic| info.delivers(topic)) {
                    return Ok(info);
                }
                let filters = filters(&info.config);
                (info.config, filters)
            }
            None => {
                let config = json!({
                    "durable_name": self.name,
                    "deliver_policy": "all",
                    "ack_policy": "explicit",
                    "ack_wait": Duration::from_secs(10).as_nanos(),
                    "max_ack_pending": 20_000,
                });
                (config, BTreeSet::new())
            }
        };
        let lacking: Vec<_> = self
            .topics
            .iter()
            .filter(|topic| !is_covered(topic, &filters))
            .cloned()
            .collect();
        filters.extend(lacking);
        // A server before 2.10 ignores the list, and then gives all subjects.
        (config["filter_subject"], config["filter_subjects"]) = if filters.len() == 1 {
            (json!(filters.first()), Value::Null)
        } else {
            (json!(""), json!(filters))
        };
        config
            .as_object_mut()
            .into_iter()
            .for_each(|config| config.retain(|_, value| !value.is_null()));
        let created = self
            .request(
                "DURABLE.CREATE",
                &json!({"stream_name": self.stream, "config": config}),
            )
            .await?;
        created.ok_or_else(|| self.error("was not created"))
    }

    pub async fn info(&self) -> Result<Option<Info>, ConnectError> {
        self.request("INFO", &json!({})).await
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> ConnectError {
        ConnectError::new(format_args!(
            "the durable {} on the stream {} {problem}",
            self.name, self.stream
        ))
    }

    fn check(&self, config: &Value) -> Result<(), ConnectError> {
        let faults = [
            (config["deliver_subject"].is_string(), "is a push consumer"),
            (
                config["ack_policy"] != "explicit",
                "has an `ack_policy` other than `explicit`",
            ),
            (
                config["max_deliver"].as_i64() > Some(0),
                "has a `max_deliver`, at which it would drop events",
            ),
            (config["headers_only"] == true, "has `headers_only`"),
        ];
        match faults.into_iter().find(|(found, _)| *found) {
            Some((_, fault)) => Err(self.error(format_args!(
                "{fault}: change it, or delete it so that it is made anew"
            ))),
            None => Ok(()),
        }
    }

    async fn request(&self, verb: &str, body: &Value) -> Result<Option<Info>, ConnectError> {
        let answer = self
            .context
            .request(
                format!("CONSUMER.{verb}.{}.{}", self.stream, self.name),
                body,
            )
            .await;
        let answer: Value =
            answer.map_err(|error| self.error(format_args!("cannot be reached: {error}")))?;
        match answer["error"]["description"].as_str() {
            _ if answer["error"]["err_code"] == NOT_FOUND => Ok(None),
            Some(refusal) => Err(self.error(format_args!("is refused: {refusal}"))),
            None => serde_json::from_value(answer)
                .map(Some)
                .map_err(|error| self.error(format_args!("is unknown in form: {error}"))),
        }
    }
}

impl Info {
    pub fn delivers(&self, subject: &str) -> bool {
        let filters = filters(&self.config);
        filters.is_empty() || is_covered(subject, &filters)
    }

    pub fn filters(&self) -> BTreeSet<String> {
        Some(filters(&self.config))
            .filter(|all| !all.is_empty())
            .unwrap_or_else(|| [">".to_owned()].into())
    }

    /// A filter that fits at least all that it delivers.
    pub fn filter(&self) -> String {
        let mut filters = filters(&self.config);
        filters
            .pop_first()
            .filter(|_| filters.is_empty())
            .unwrap_or_else(|| ">".to_owned())
    }

    /// A number of the configuration, if it is set.
    pub fn limit(&self, name: &str) -> Option<u64> {
        self.config[name].as_u64().filter(|limit| *limit > 0)
    }
}

fn filters(config: &Value) -> BTreeSet<String> {
    let all = config["filter_subjects"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([&config["filter_subject"]]);
    all.filter_map(Value::as_str)
        .filter(|filter| !filter.is_empty())
        .map(Into::into)
        .collect()
}

fn is_covered(topic: &str, filters: &BTreeSet<String>) -> bool {
    filters
        .iter()
        .any(|filter| outbox_broker::nats::matches(filter, topic))
}

#[cfg(test)]
mod tests {
    #[test]
    fn wildcards_cover_what_the_server_gives_them() {
        for (filter, covers) in [
            ("a.b.c", true),
            ("a.*.c", true),
            ("a.>", true),
            ("a.*", false),
            ("a.b.c.>", false),
        ] {
            assert_eq!(
                super::is_covered("a.b.c", &[filter.to_owned()].into()),
                covers,
                "{filter}"
            );
        }
    }
}
