//! ElasticMQ, with a FIFO queue for each place.

use outbox_testbed::Aws;
use serde_json::{Value, json};

use super::case::Case;
use super::site::{Record, Site};
use crate::brokers::sqs::Client;

pub struct Sqs {
    emulator: Aws,
    client: Client,
}

impl Sqs {
    async fn send(&self, place: &str, record: &Record, body: String, attributes: Value) {
        let header = |name| {
            record
                .headers
                .iter()
                .find(|(own, _)| *own == name)
                .map_or("none", |(_, value)| value)
        };
        let message = json!({
            "QueueUrl": self.client.url(&format!("{place}.fifo")).await,
            "MessageBody": body,
            "MessageAttributes": attributes,
            "MessageGroupId": header("ce_partitionkey"),
            "MessageDeduplicationId": fastrand::u64(..).to_string(),
        });
        self.client.call("SendMessage", message).await;
    }
}

impl Site for Sqs {
    const MISSING: &str = "does not exist";
    const HOLDS_BACK_KEYS: bool = true;

    async fn start() -> Self {
        let emulator = Aws::elasticmq();
        Self {
            client: Client::new(&emulator),
            emulator,
        }
    }

    async fn create(&self, place: &str) {
        self.client
            .create(&format!("{place}.fifo"), json!({}))
            .await;
    }

    fn url(&self, place: &str) -> String {
        format!(
            "sqs://{place}.fifo?endpoint={}&visibility_s=3",
            self.client.endpoint
        )
    }

    async fn publish(&self, place: &str, records: &[Record]) {
        for record in records {
            let attributes = record
                .headers
                .iter()
                .map(|(name, value)| (*name, json!({"DataType": "String", "StringValue": value})));
            let body = String::from_utf8(record.body.clone().unwrap()).unwrap();
            self.send(place, record, body, attributes.collect()).await;
        }
    }

    async fn is_acknowledged(&self, place: &str) -> bool {
        let names = [
            "ApproximateNumberOfMessages",
            "ApproximateNumberOfMessagesNotVisible",
        ];
        let request = json!({"QueueUrl": self.client.url(&format!("{place}.fifo")).await, "AttributeNames": names});
        let answer = self.client.call("GetQueueAttributes", request).await;
        names.iter().all(|name| answer["Attributes"][name] == "0")
    }

    async fn until_readers(&self, _: &str, _: usize) {}

    /// A consumer makes nothing on SQS, so every queue is someone else's.
    async fn create_foreign(&self, _: &str) {}

    async fn delete(&self, place: &str) {
        let url = self.client.url(&format!("{place}.fifo")).await;
        self.client
            .call("DeleteQueue", json!({"QueueUrl": url}))
            .await;
    }

    fn stop(&self) {
        self.emulator.server.signal("STOP");
    }

    fn restart(&self) {
        self.emulator.server.signal("CONT");
    }
}

pub async fn redriven(mut case: Case<'_, Sqs>) {
    let policy = json!({"deadLetterTargetArn": "arn:aws:sqs:elasticmq:000000000000:redriven.fifo", "maxReceiveCount": 3});
    case.site
        .client
        .create("lossy.fifo", json!({"RedrivePolicy": policy.to_string()}))
        .await;
    case.setup.source = case.site.url("lossy");
    case.spawn().until_logged("has a redrive policy").await;
}

/// Without raw message delivery, the event is inside SNS's own JSON.
pub async fn through_sns(case: Case<'_, Sqs>) {
    let (instance, record) = (case.start().await, Record::noted("a", 1));
    let attributes: Value = record
        .headers
        .iter()
        .map(|(name, value)| (*name, json!({"Type": "String", "Value": value})))
        .collect();
    let payload = String::from_utf8(record.body.clone().unwrap()).unwrap();
    let notification =
        json!({"Type": "Notification", "Message": payload, "MessageAttributes": attributes});
    case.site
        .send(case.place, &record, notification.to_string(), json!({}))
        .await;
    case.expect("a", 1).await;
    case.finish([instance]).await;
}
