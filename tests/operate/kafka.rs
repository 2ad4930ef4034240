//! What is particular to Kafka.

use std::fs;

use outbox_testbed::{KafkaListener, KafkaSetup, free_port};
use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::brokers::kafka::{Kafka, topic};
use crate::brokers::{Broker, LIMIT, first_numbers};
use crate::commands::assert_refuses;
use crate::rig::Rig;
use crate::tls::Certificates;

/// Fails with `cause` in the log, and keeps the event.
async fn assert_is_an_outage(url: &str, cause: &str) {
    let rig = Rig::sqlite().await;
    rig.enqueue("order", [("k", 1)]).await;
    let relay = rig.relay(url, &[]);
    relay.until_logged(cause).await;
    assert!(!relay.log().contains("hunter"));
    assert_eq!(
        (rig.count("outbox").await, rig.count("outbox_parked").await),
        (1, 0)
    );
}

async fn deliver(
    url: &str,
    aggregate: &str,
    events: impl IntoIterator<Item = (impl ToString, impl ToString)>,
) -> Rig {
    let rig = Rig::sqlite().await;
    rig.enqueue(aggregate, events).await;
    rig.relay(url, &["--until-empty"]).succeeds().await;
    rig
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: run `cargo xtask test`"]
async fn partitions_compression_batches_and_missing_topics() {
    let mut kafka = Kafka::<1>::start().await;
    let url = kafka.url();

    // Keys get the partitions that the Java client gives them.
    for (key, partitions, partition) in [
        ("354afe16-939a-4ea8-8e17-8bb0840b6886", 10, 4),
        ("TT0124", 15, 10),
    ] {
        kafka.create_with(key, partitions).await;
        deliver(&url, key, [(key, 1)]).await;
        assert_eq!(kafka.records(key)[0].0, partition);
    }

    // Only compressed does this fit the topic's limit.
    kafka.create_with("zstd", 1).await;
    let large = format!("1{}", " ".repeat(2 * LIMIT));
    deliver(
        &format!("{url}&compression.type=zstd"),
        "zstd",
        [("k", &large)],
    )
    .await;
    assert_eq!(kafka.take("zstd").await[0].body, large.as_bytes());

    // Each of these fits, and a batch of them does not.
    kafka.create_with("batch", 1).await;
    let medium = format!("1{}", " ".repeat(LIMIT / 3));
    let rig = deliver(
        &format!("{url}&linger.ms=20"),
        "batch",
        (0..30).map(|key| (key, &medium)),
    )
    .await;
    assert_eq!(
        (
            rig.count("outbox").await,
            first_numbers(&kafka.take("batch").await).len()
        ),
        (0, 30)
    );

    // This broker creates the topics that a client asks for.
    assert_is_an_outage(
        &url,
        "the topic outbox.event.order does not exist: create it",
    )
    .await;
    assert!(
        kafka
            .metadata()
            .topics()
            .iter()
            .all(|found| found.name() != topic("order"))
    );
    deliver(
        &format!("{url}&allow.auto.create.topics=true"),
        "order",
        [("k", 1)],
    )
    .await;
    assert_eq!(kafka.take("order").await.len(), 1);
}

fn secured(certificates: &Certificates) -> KafkaSetup {
    let listener = |name, protocol| {
        let port = free_port();
        KafkaListener {
            name,
            protocol,
            port,
            advertised: format!("localhost:{port}"),
        }
    };
    let pem = |name| {
        fs::read_to_string(certificates.path(name))
            .unwrap()
            .replace('\n', r"\n")
    };
    let module = "org.apache.kafka.common.security";
    let logins = ["login", "securelogin"].map(|name| {
        format!(
            "listener.name.{name}.plain.sasl.jaas.config={module}.plain.PlainLoginModule required user_me=\"hunter/2\";
             listener.name.{name}.scram-sha-256.sasl.jaas.config={module}.scram.ScramLoginModule required;
             listener.name.{name}.scram-sha-512.sasl.jaas.config={module}.scram.ScramLoginModule required;\n"
        )
    });
    let settings = format!(
        "ssl.keystore.type=PEM\nssl.keystore.key={}\nssl.keystore.certificate.chain={}
         ssl.truststore.type=PEM\nssl.truststore.certificates={}
         listener.name.mutual.ssl.client.auth=required
         sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
         authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
         allow.everyone.if.no.acl.found=true\nsuper.users=User:ANONYMOUS\n{}",
        pem("server.key"),
        pem("server.pem"),
        pem("ca.pem"),
        logins.concat()
    );
    KafkaSetup {
        listeners: vec![
            listener("TLS", "SSL"),
            listener("MUTUAL", "SSL"),
            listener("LOGIN", "SASL_PLAINTEXT"),
            listener("SECURELOGIN", "SASL_SSL"),
        ],
        settings,
        logins: ["256", "512"]
            .map(|bits| format!("SCRAM-SHA-{bits}=[name=me,password=hunter/2]"))
            .into(),
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka and OpenSSL: run `cargo xtask test`"]
async fn tls_client_certificates_logins_and_acls() {
    let certificates = Certificates::new();
    let setup = secured(&certificates);
    let mut kafka = Kafka::<1>::start_with(&setup);
    kafka.create("order").await;
    let [tls, mutual, login, secure_login] =
        [0, 1, 2, 3].map(|index| format!("{}?timeout_ms=1500", setup.listeners[index].advertised));
    let [ca, certificate, key] =
        ["ca.pem", "client.pem", "client.key"].map(|name| certificates.path(name));

    let accepted = [
        format!("kafkas://{tls}&ca_file={ca}"),
        format!("kafka://{tls}&security.protocol=SSL&ssl.ca.location={ca}"),
        format!("kafkas://{mutual}&ca_file={ca}&cert_file={certificate}&key_file={key}"),
        format!("kafka://me:hunter%2F2@{login}"),
        format!("kafka://me:hunter%2F2@{login}&sasl.mechanisms=SCRAM-SHA-256"),
        format!("kafkas://me:hunter%2F2@{secure_login}&ca_file={ca}"),
        format!(
            "kafkas://{secure_login}&ca_file={ca}&sasl.mechanism=SCRAM-SHA-512&sasl.username=me&sasl.password=hunter/2"
        ),
    ];
    for url in &accepted {
        deliver(url, "order", [(1, 1)]).await;
    }
    assert!(
        kafka
            .take("order")
            .await
            .iter()
            .map(|delivery| delivery.envelope().id())
            .collect::<std::collections::HashSet<_>>()
            .len()
            == accepted.len()
    );

    let refused = [
        (format!("kafkas://{tls}"), "certificate verify failed"),
        (format!("kafkas://{mutual}&ca_file={ca}"), "certificate"),
        (
            format!("kafka://me:hunter3@{login}"),
            "Invalid username or password",
        ),
        (
            format!("kafka://me:hunter3@{login}&sasl.mechanism=SCRAM-SHA-512"),
            "invalid credentials",
        ),
    ];
    futures_util::future::join_all(
        refused
            .iter()
            .map(|(url, cause)| assert_is_an_outage(url, cause)),
    )
    .await;

    // A denial is an outage that ends with the grant.
    let denial = [
        "--deny-principal",
        "User:me",
        "--operation",
        "Write",
        "--topic",
        &topic("order"),
        "--force",
    ];
    kafka.nodes[0].acls(&[&["--add"], &denial[..]].concat());
    let rig = Rig::sqlite().await;
    rig.enqueue("order", [("denied", 1), ("denied", 2)]).await;
    let mut relay = rig.relay(&accepted[3], &["--until-empty"]);
    relay
        .until_logged("may not write to the topic outbox.event.order")
        .await;
    kafka.nodes[0].acls(&[&["--remove"], &denial[..]].concat());
    relay.succeeds().await;
    assert_eq!(first_numbers(&kafka.take("order").await)["denied"], [1, 2]);
}

#[tokio::test]
async fn a_setting_is_honoured_or_refused_by_name() {
    let rig = Rig::sqlite().await;
    let host = format!("127.0.0.1:{}", free_port());
    for (start, options, message) in [
        (
            "kafka://me:hunter2@",
            "sasl.mechanism=OAUTHBEARER",
            "OAUTHBEARER, and has no token",
        ),
        (
            "kafka://",
            "security.protocol=sasl_plaintext&sasl.mechanisms=GSSAPI",
            "GSSAPI",
        ),
        (
            "kafka://",
            "security.protocol=sasl_plaintext",
            "sasl.username",
        ),
        (
            "kafka://me:hunter2@",
            "security.protocol=ssl",
            "would leave out the login",
        ),
        (
            "kafkas://",
            "security.protocol=plaintext",
            "would leave out TLS",
        ),
        (
            "kafka://",
            "ssl.ca.location=ca.pem",
            "`ssl.ca.location`, which needs TLS",
        ),
        (
            "kafka://",
            "topic.acks=00&enable.idempotence=false",
            "cannot have `acks=0`",
        ),
        ("kafka://", "transactional.id=relay", "`transactional.id`"),
        (
            "kafka://",
            "delivery.report.only.error=true",
            "`delivery.report.only.error`",
        ),
        (
            "kafka://",
            "group.id=relay",
            "group.id is a consumer property",
        ),
        (
            "kafka://",
            "linger.ms=5&queue.buffering.max.ms=6",
            "under two names",
        ),
    ] {
        assert_refuses(
            &rig.url,
            &[
                "relay",
                "--until-empty",
                "--to",
                &format!("{start}{host}?{options}"),
            ],
            message,
        );
    }
}

/// A real broker cannot be made to refuse a record once, and take it the next time.
#[tokio::test]
async fn only_a_record_that_is_refused_alone_is_rejected() {
    let mock = MockCluster::new(1).unwrap();
    mock.create_topic(&topic("order"), 1, 1).unwrap();
    for (refusals, keys, dead) in [(1, &["a", "b", "c"][..], 0), (2, &["d"], 1)] {
        mock.request_errors(
            RDKafkaApiKey::Produce,
            &vec![RDKafkaRespErr::RD_KAFKA_RESP_ERR_INVALID_RECORD; refusals],
        );
        let rig = deliver(
            &format!("kafka://{}", mock.bootstrap_servers()),
            "order",
            keys.iter().map(|key| (key, 1)),
        )
        .await;
        assert_eq!(
            (rig.count("outbox").await, rig.count("outbox_parked").await),
            (dead, dead)
        );
    }
}
