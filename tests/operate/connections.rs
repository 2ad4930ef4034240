//! How PostgreSQL's connection strings are read, in both modes.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use outbox_testbed::{Authority, Postgres, free_port, run};

use crate::commands::assert_refuses;
use crate::rig::{Process, Rig, outbox, until};

const CDC: &[&str] = &["relay", "--to", "stdout", "--mode", "cdc"];

/// A cluster on TCP and on a socket, with a role for each way to log in.
struct Site {
    _cluster: Postgres,
    rig: Rig,
}

impl Site {
    async fn start(authority: &Authority, certificate: &str) -> Self {
        let file = |setting: &str, name: &str| format!("{setting}={}", authority.path(name));
        let cluster = Postgres::start(&[
            "ssl=on",
            &file("ssl_cert_file", &format!("{certificate}.pem")),
            &file("ssl_key_file", &format!("{certificate}.key")),
            &file("ssl_ca_file", "ca.pem"),
            &format!("unix_socket_directories={}", authority.path("")),
        ]);
        let rig = Rig::on(cluster.create_database(), tempfile::tempdir().unwrap()).await;
        let rules = "host all postgres all trust\nlocal all scram scram-sha-256\nhostssl all scram,prepared all scram-sha-256\n\
                     hostnossl all clear all password\nhost all hashed all md5\nhostssl all holder all cert\n";
        fs::write(cluster.server.folder().join("data/pg_hba.conf"), rules).unwrap();
        rig.sql(
            "CREATE ROLE scram LOGIN SUPERUSER PASSWORD 'hunter2'; CREATE ROLE clear LOGIN SUPERUSER PASSWORD 'hunter2'; \
             CREATE ROLE prepared LOGIN SUPERUSER PASSWORD 'a\u{a0}\u{2168}'; CREATE ROLE holder LOGIN SUPERUSER; \
             SET LOCAL password_encryption = md5; CREATE ROLE hashed LOGIN SUPERUSER PASSWORD 'hunter2'",
        )
        .await;
        rig.sql("SELECT pg_reload_conf()").await;
        let site = Self {
            _cluster: cluster,
            rig,
        };
        until("the rules hold", async || {
            !outbox(&site.url("scram@127.0.0.1", ""))
                .arg("status")
                .output()
                .unwrap()
                .status
                .success()
        })
        .await;
        site
    }

    fn url(&self, login_and_host: &str, query: &str) -> String {
        format!(
            "{}?{query}",
            self.rig.url.replace("postgres@127.0.0.1", login_and_host)
        )
    }

    /// Both the queries and the replication connection get through.
    async fn assert_streams(&self, command: &mut Command) {
        let relay = Process::spawn(command.args(CDC));
        let has_tried = async || {
            ["reading the WAL", "cannot read", "error:"]
                .iter()
                .any(|text| relay.log().contains(text))
        };
        until("it has tried", has_tried).await;
        assert!(relay.log().contains("reading the WAL"), "{command:?}");
        drop(relay);
        self.rig
            .until_rows("pg_replication_slots WHERE active", 0)
            .await;
    }
}

fn refusal(command: &mut Command) -> String {
    let output = command.arg("status").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_setting_that_is_not_honoured_is_refused_by_name() {
    let url = format!("postgres://me:hunter2@127.0.0.1:{}/shop", free_port());
    for (query, name) in [
        ("sslmod=require", "`sslmod`"),
        ("sslmode=hunter2", "`sslmode`"),
        ("sslrootcert=system&sslmode=require", "`sslmode`"),
        ("sslpassword=hunter2", "`sslpassword`"),
        ("sslcrl=list.pem", "`sslcrl`"),
        ("gssencmode=require", "`gssencmode`"),
        ("require_auth=scram", "`require_auth`"),
        ("connect_timeout=soon", "`connect_timeout`"),
        ("port=1,2", "`port`"),
    ] {
        assert_refuses(&format!("{url}?{query}"), &["status"], name);
    }
    for login in ["me:p@hunter2/x", "me:?hunter2=x", "me:/hunter2"] {
        assert_refuses(
            &url.replace("me:hunter2", login),
            &["status"],
            "percent-encode the password",
        );
    }
    for variable in ["PGSSLMODE", "PGSERVICE", "PGCHANNELBINDING"] {
        assert!(refusal(outbox(&url).env(variable, "requir")).contains(variable));
    }
}

#[test]
fn an_impostor_gets_no_password() {
    for (query, gets_it) in [
        ("", true),
        ("channel_binding=require", false),
        ("require_auth=scram-sha-256", false),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!(
            "postgres://me:hunter2@{}/shop?sslmode=disable&{query}",
            listener.local_addr().unwrap()
        );
        let _command = Process::spawn(outbox(&url).arg("migrate"));
        let (mut client, mut length) = (listener.accept().unwrap().0, [0; 4]);
        client.read_exact(&mut length).unwrap();
        client
            .read_exact(&mut vec![0; u32::from_be_bytes(length) as usize - 4])
            .unwrap();
        // Asks for a cleartext password.
        client.write_all(b"R\0\0\0\x08\0\0\0\x03").unwrap();
        client.shutdown(std::net::Shutdown::Write).unwrap();
        let mut answer = Vec::new();
        client.read_to_end(&mut answer).unwrap();
        assert_eq!(
            String::from_utf8_lossy(&answer).contains("hunter2"),
            gets_it,
            "{query}"
        );
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and OpenSSL: run `cargo xtask test`"]
async fn certificates_are_trusted_as_libpq_trusts_them() {
    let (authority, stranger) = (Authority::create(), Authority::create());
    authority.issue("server", "DNS:db.test,IP:127.0.0.1");
    let site = Site::start(&authority, "server").await;
    let (ours, theirs) = (authority.path("ca.pem"), stranger.path("ca.pem"));
    let command = |host: &str, query: &str, system: &str| {
        let mut command = outbox(&site.url(&format!("scram:hunter2@{host}"), query));
        command
            .env("SSL_CERT_FILE", system)
            .env_remove("SSL_CERT_DIR");
        command
    };
    for (host, query, system) in [
        (
            "localhost",
            format!("sslmode=require&sslrootcert={theirs}"),
            &theirs,
        ),
        (
            "localhost",
            format!("sslmode=verify-ca&sslrootcert={theirs}"),
            &ours,
        ),
        (
            "localhost",
            format!("sslmode=verify-full&sslrootcert={ours}"),
            &ours,
        ),
        ("localhost", "sslrootcert=system".to_owned(), &ours),
        ("localhost", "sslmode=verify-ca".to_owned(), &ours),
        ("127.0.0.1", "sslrootcert=system".to_owned(), &theirs),
    ] {
        let error = refusal(&mut command(host, &query, system));
        assert!(error.contains("certificate"), "{query}: {error}");
    }
    for (host, query, system) in [
        (
            "localhost",
            format!("sslmode=require&sslrootcert={ours}&channel_binding=require"),
            &theirs,
        ),
        (
            "localhost",
            format!("ssl-mode=verify-ca&ssl-ca={ours}&statement-cache-capacity=0"),
            &theirs,
        ),
        ("127.0.0.1", "sslrootcert=system".to_owned(), &ours),
        ("127.0.0.1", "sslmode=verify-full".to_owned(), &ours),
        (
            "db.test",
            format!("hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={ours}"),
            &theirs,
        ),
    ] {
        site.assert_streams(&mut command(host, &query, system))
            .await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and OpenSSL: run `cargo xtask test`"]
async fn every_login_works_in_both_modes() {
    let authority = Authority::create();
    authority.issue_version_1("holder");
    // The server's certificate is self-signed, and marked as an authority.
    let site = Site::start(&authority, "ca").await;
    let [ca, certificate, key] =
        ["ca.pem", "holder.pem", "holder.key"].map(|file| authority.path(file));
    for url in [
        site.url("prepared:a%C2%A0%E2%85%A8@127.0.0.1", "sslmode=allow"),
        site.url(
            "clear:hunter2@127.0.0.1",
            "keepalives_idle=30&tcp_user_timeout=9000",
        ),
        site.url(
            "hashed:hunter2@127.0.0.1",
            "require_auth=!password&options[search_path]=public",
        ),
        site.url(
            "holder@localhost",
            &format!("sslmode=verify-full&sslrootcert={ca}&sslcert={certificate}&sslkey={key}"),
        ),
        site.url("scram:hunter2@", &format!("host={}", authority.path(""))),
    ] {
        site.assert_streams(&mut outbox(&url)).await;
    }
    let passwords = site.rig.files.path().join("passwords");
    fs::write(
        &passwords,
        "*:*:*:other:wrong\n127.0.0.1:*:*:scram:hunter\\2\n",
    )
    .unwrap();
    fs::set_permissions(&passwords, PermissionsExt::from_mode(0o600)).unwrap();
    site.assert_streams(outbox(&site.url("scram@127.0.0.1", "")).env("PGPASSFILE", &passwords))
        .await;

    for login in ["clear:hunter2", "hashed:hunter2", "postgres"] {
        let url = site.url(&format!("{login}@127.0.0.1"), "channel_binding=require");
        assert_refuses(&url, &["status"], "no password was sent");
    }
    assert_refuses(
        &site.url("scram:hunter22@127.0.0.1", ""),
        &["status"],
        "password authentication failed",
    );
    assert_refuses(
        &site.url("postgres@127.0.0.1", "options[search_path]=none"),
        &["status"],
        "search path",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL and OpenSSL: run `cargo xtask test`"]
async fn a_version_1_certificate_encrypts_and_is_named_when_it_must_be_verified() {
    let authority = Authority::create();
    authority.issue_version_1("localhost");
    let site = Site::start(&authority, "localhost").await;
    let url = |query: &str| site.url("scram:hunter2@localhost", query);
    for query in [
        "sslmode=require&channel_binding=require",
        "sslmode=require&ssl_max_protocol_version=TLSv1.2",
    ] {
        site.assert_streams(&mut outbox(&url(query))).await;
    }
    let verified = url(&format!(
        "sslmode=verify-ca&sslrootcert={}",
        authority.path("ca.pem")
    ));
    assert_refuses(&verified, &["status"], "X.509 version 1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run `cargo xtask test`"]
async fn a_standby_gives_the_status_and_a_list_of_hosts_follows_its_promotion() {
    let mut primary = Postgres::start(&[]);
    let rig = Rig::on(primary.create_database(), tempfile::tempdir().unwrap()).await;
    rig.enqueue("order", [("k", 1)]).await;
    let standby = primary.standby();
    let on = |hosts: &str, query: &str| {
        format!(
            "{}?{query}",
            rig.url
                .replace(&format!("127.0.0.1:{}", primary.port), hosts)
        )
    };
    let alone = on(&format!("127.0.0.1:{}", standby.port), "");
    let status: serde_json::Value =
        serde_json::from_str(&run(outbox(&alone).args(["status", "--format", "json"]))).unwrap();
    assert_eq!(status["pending"], 1);
    assert_refuses(
        &format!("{alone}target_session_attrs=primary"),
        &["status"],
        "it is a standby",
    );

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hosts = format!(
        "{},127.0.0.1:{}",
        silent.local_addr().unwrap(),
        standby.port
    );
    run(outbox(&on(&hosts, "connect_timeout=2")).arg("status"));

    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", standby.port, primary.port);
    Process::spawn(outbox(&on(&hosts, "")).args([
        "relay",
        "--to",
        "stdout",
        "--mode",
        "poll",
        "--until-empty",
    ]))
    .succeeds()
    .await;
    rig.enqueue("order", [("k", 2)]).await;

    let hosts = [free_port(), standby.port, primary.port]
        .map(|port| format!("127.0.0.1:{port}"))
        .join(",");
    let relay = Process::spawn(outbox(&on(&hosts, "target_session_attrs=read-write")).args(CDC));
    rig.until_rows("outbox", 0).await;
    rig.until_rows("pg_replication_slots WHERE active", 1).await;
    primary.server.kill();
    run(standby.client("psql").args(["-c", "SELECT pg_promote()"]));
    let promoted = Rig::on(alone, tempfile::tempdir().unwrap()).await;
    promoted.enqueue("order", [("k", r#""promoted""#)]).await;
    until("it is delivered", async || {
        relay.output().contains("promoted")
    })
    .await;
    promoted
        .until_rows("pg_replication_slots WHERE active", 1)
        .await;
}
