//! Setting up on MySQL and MariaDB, as the manual tells it.

use std::fs::{self, File};

use outbox_consumer::{BoxError, Consumer, Handler, Received, Source, testing};
use outbox_runtime::OutboxEvent;
use outbox_testbed::{MySql, Vendor, run};
use sqlx::{MySqlConnection, MySqlPool};

use crate::commands::assert_refuses;
use crate::rig::{Rig, outbox};
use crate::tls::Certificates;

const VENDORS: [Vendor; 2] = [Vendor::MySql, Vendor::MariaDb];

#[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, OutboxEvent)]
struct NotedV1 {
    #[outbox(key)]
    key: String,
}

struct Failing;

impl Handler for Failing {
    const NAME: &'static str = "failing";
    type Connection = MySqlConnection;
    type Event = NotedV1;

    async fn handle(&self, _: &mut MySqlConnection, _: Received<NotedV1>) -> Result<(), BoxError> {
        Err("it fails".into())
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs MySQL and MariaDB: run `cargo xtask test`"]
async fn the_grants_are_enough() {
    let page = include_str!("../../docs/mysql.md");
    let (_, section) = page.split_once("## Grants").unwrap();
    let (_, grants) = section.split_once("```sql\n").unwrap();
    let (grants, _) = grants.split_once("```").unwrap();
    for vendor in VENDORS {
        let rig = Rig::mysql(vendor).await;
        // MariaDB's anonymous user would match before one at `%`.
        let users = ["writer", "relay", "consumer"];
        let grants = users.iter().fold(grants.to_owned(), |grants, user| {
            let account = format!("{user}@'127.0.0.1'");
            let grants = grants.replace(&format!("TO {user};"), &format!("TO {account};"));
            format!("CREATE USER {account} IDENTIFIED BY 'hunter2'; {grants}")
        });
        rig.sql(grants).await;
        let [writer, relay, consumer] =
            users.map(|user| rig.url.replace("root@", &format!("{user}:hunter2@")));

        let event = NotedV1 { key: "k".into() };
        let mut tx = MySqlPool::connect(&writer)
            .await
            .unwrap()
            .begin()
            .await
            .unwrap();
        event.enqueue(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        assert_refuses(
            &writer,
            &["relay", "--to", "stdout"],
            "GRANT SELECT, DELETE ON",
        );

        let relay = |arguments: &[&str]| run(outbox(&relay).args(arguments));
        let delivered = relay(&["relay", "--to", "stdout", "--until-empty", "--retain", "1h"]);
        assert_eq!(delivered.lines().count(), 1);
        assert_eq!(relay(&["replay", "--to", "stdout", "--all"]), delivered);

        let pool = MySqlPool::connect(&consumer).await.unwrap();
        let consumer = Consumer::new(pool, Source::none(), Failing).max_attempts(1);
        let envelope = testing::envelope(&event).unwrap();
        consumer.deliver(&envelope.as_envelope()).await.unwrap();
        assert!(relay(&["status"]).contains("failing: 1 parked"));
    }
}

#[test]
#[ignore = "needs MySQL and MariaDB: run `cargo xtask test`"]
fn printed_migrations_install_the_same_tables() {
    for server in VENDORS.map(MySql::shared) {
        let (url, files) = (server.create_database(), tempfile::tempdir().unwrap());
        assert_refuses(&url, &["status"], "run `outbox migrate`");
        let script = files.path().join("outbox.sql");
        fs::write(
            &script,
            run(outbox("mysql://db").args(["migrate", "--print"])),
        )
        .unwrap();
        let name = url.rsplit('/').next().unwrap();
        run(server.client().arg(name).stdin(File::open(script).unwrap()));
        assert!(run(outbox(&url).arg("status")).starts_with("Pending: 0"));
        assert!(!run(outbox(&url).arg("migrate")).contains("Applied"));
        assert_refuses(
            &url,
            &["relay", "--to", "stdout", "--mode", "cdc"],
            "Debezium",
        );
    }
}

#[test]
#[ignore = "needs MySQL and MariaDB: run `cargo xtask test`"]
fn tls_checks_the_server_and_shows_a_client_certificate() {
    let (ours, strangers) = (Certificates::new(), Certificates::new());
    let [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map(|name| ours.path(name));
    let options = [
        format!("--ssl-ca={ca}"),
        format!("--ssl-cert={}", ours.path("server.pem")),
        format!("--ssl-key={}", ours.path("server.key")),
    ];
    for vendor in VENDORS {
        let server = MySql::start(vendor, &options.each_ref().map(String::as_str));
        let root = server.create_database();
        server.execute(
            "CREATE USER plain@'127.0.0.1' IDENTIFIED BY 'hunter2'; GRANT ALL ON *.* TO plain@'127.0.0.1'; \
             CREATE USER strict@'127.0.0.1' IDENTIFIED BY 'hunter2' REQUIRE X509; GRANT ALL ON *.* TO strict@'127.0.0.1'",
        );
        let url = |login: &str, query: &str| {
            let url = root.replace("root@127.0.0.1", &login.replace('@', ":hunter2@"));
            format!("{url}?{query}")
        };
        // MySQL's first login without TLS needs its RSA key.
        run(outbox(&url("plain@127.0.0.1", "ssl-mode=disabled")).arg("migrate"));

        let verified = format!("ssl-mode=verify_identity&ssl-ca={ca}");
        let client = format!("{verified}&ssl-cert={cert}&ssl-key={key}");
        run(outbox(&url("strict@localhost", &client)).arg("status"));
        run(outbox(&url(
            "plain@127.0.0.1",
            &format!("ssl-mode=verify_ca&ssl-ca={ca}"),
        ))
        .arg("status"));
        // To these processes, the server's authority is a public one.
        for mode in ["verify_ca", "verify_identity"] {
            let query = format!("ssl-mode={mode}&ssl-ca={}", strangers.path("ca.pem"));
            let output = outbox(&url("plain@localhost", &query))
                .env("SSL_CERT_FILE", &ca)
                .arg("status")
                .output();
            assert!(
                String::from_utf8(output.unwrap().stderr)
                    .unwrap()
                    .contains("invalid peer certificate")
            );
        }
        let foreign = format!(
            "ssl-mode=verify_identity&ssl-ca={}",
            strangers.path("ca.pem")
        );
        for (login, query, message) in [
            ("strict@localhost", &verified, "Access denied"),
            ("plain@127.0.0.1", &verified, "not valid for name"),
            ("plain@localhost", &foreign, "invalid peer certificate"),
            (
                "plain@localhost",
                &format!("ssl-ca={ca}"),
                "ssl-mode=verify_identity",
            ),
        ] {
            assert_refuses(&url(login, query), &["status"], message);
        }
    }
}
