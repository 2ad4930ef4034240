//! What is particular to Kafka.

use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::brokers::kafka::Kafka;
use crate::brokers::{Broker, first_numbers};
use crate::rig::Rig;

#[tokio::test]
async fn keys_get_the_partitions_that_java_gives_them() {
    let (rig, kafka) = (Rig::sqlite().await, Kafka::<true>::start().await);
    for (key, partitions, partition) in [("354afe16-939a-4ea8-8e17-8bb0840b6886", 10, 4), ("TT0124", 15, 10)] {
        let aggregate = format!("order{}", fastrand::u64(..));
        kafka.create_with(&aggregate, partitions).await;
        rig.enqueue(&aggregate, [(key, 1)]).await;
        rig.relay(&kafka.url(), &["--until-empty"]).succeeds().await;
        assert_eq!(kafka.records(&aggregate)[0].0, partition);
    }
}

#[tokio::test]
async fn a_refused_batch_rejects_only_a_record_that_is_refused_alone() {
    let (rig, mut kafka) = (Rig::sqlite().await, Kafka::<false>::start().await);
    kafka.create_with("order", 1).await;
    let too_large = RDKafkaRespErr::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
    for (refusals, keys, dead) in [(1, &["a", "b", "c"][..], 0), (2, &["d"], 1)] {
        kafka.mock.request_errors(RDKafkaApiKey::Produce, &vec![too_large; refusals]);
        rig.enqueue("order", keys.iter().map(|key| (key, 1))).await;
        rig.relay(&kafka.url(), &["--until-empty"]).succeeds().await;
        assert_eq!(rig.status()["dead"], dead);
    }
    assert!(first_numbers(&kafka.take("order").await).keys().eq(["a", "b", "c"]));
}

#[tokio::test]
async fn a_login_and_tls_are_never_silently_dropped() {
    let kafka = Kafka::<false>::start().await;
    let hosts = kafka.mock.bootstrap_servers();
    // The mock speaks neither.
    for (url, cause) in [
        (format!("kafka://me:hunter2@{hosts}?timeout_ms=1000&sasl.mechanisms=SCRAM-SHA-512"), "sasl_plaintext://"),
        (format!("kafkas://{hosts}?timeout_ms=1000&socket.connection.setup.timeout.ms=1000"), "ssl://"),
    ] {
        let rig = Rig::sqlite().await;
        rig.enqueue("order", [("k", 1)]).await;
        let relay = rig.relay(&url, &[]);
        relay.until_logged(cause).await;
        assert!(!relay.log().contains("hunter2") && rig.count("outbox").await == 1);
    }
}
