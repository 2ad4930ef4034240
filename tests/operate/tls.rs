//! Each TLS form trusts the given authority, and no stranger, and shows a client's certificate.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::Arc;

use outbox_testbed::{Program, Server, free_port, is_listening, run};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};

use crate::brokers::Broker;
use crate::brokers::nats::stream;
use crate::brokers::rabbitmq::RabbitMq;
use crate::brokers::webhook::Webhook;
use crate::commands::assert_refuses;
use crate::rig::{Process, Rig, until};

const FILES: [(&str, &str); 3] = [
    ("ca_file", "ca.pem"),
    ("cert_file", "client.pem"),
    ("key_file", "client.key"),
];

/// An authority, with its certificates for the server `localhost` and the client `relay`, in files that the test servers
/// can read. The keys are PKCS#8.
pub struct Certificates(Server);

impl Certificates {
    pub fn new() -> Self {
        let home = Server::new("certificates");
        std::fs::set_permissions(home.folder(), PermissionsExt::from_mode(0o755)).unwrap();
        let request = |arguments: &str| {
            let mut command: Command = home.unprivileged(Program::OPENSSL.path());
            let common = "req -x509 -newkey rsa:2048 -nodes -days 2";
            run(command.args(common.split(' ')).args(arguments.split(' ')))
        };
        request("-subj /CN=authority -keyout ca.key -out ca.pem");
        request(
            "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
        );
        request(
            "-subj /CN=relay -keyout client.key -out client.pem -CA ca.pem -CAkey ca.key \
             -addext extendedKeyUsage=clientAuth -addext basicConstraints=CA:FALSE",
        );
        Self(home)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.folder().join(name).display().to_string()
    }

    /// Signs a certificate without extensions, as old guides do, for the key of `server` or `client`.
    fn version_1(&self, holder: &str) -> String {
        let openssl = |arguments: String| {
            run(self
                .0
                .unprivileged(Program::OPENSSL.path())
                .args(arguments.split(' ')))
        };
        openssl(format!(
            "req -new -subj /CN=localhost -key {holder}.key -out old.csr"
        ));
        // From 3.2 on, OpenSSL makes v3 unless it is asked, and only `req` can be asked.
        if openssl("version".to_owned())
            .split([' ', '.'])
            .skip(1)
            .take(2)
            .lt(["3", "2"])
        {
            openssl(
                "x509 -req -in old.csr -CA ca.pem -CAkey ca.key -days 2 -out old.pem".to_owned(),
            );
        } else {
            openssl(
                "req -x509v1 -config /dev/null -in old.csr -CA ca.pem -CAkey ca.key -days 2 -out old.pem".to_owned(),
            );
        }
        self.path("old.pem")
    }

    /// Ends TLS in front of a plain port, for clients with a certificate of the authority.
    async fn front(&self, certificate: &str, target: u16) -> u16 {
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_file(self.path("ca.pem")).unwrap())
            .unwrap();
        #[allow(
            deprecated,
            reason = "it takes the provider that the rig has installed"
        )]
        let config = ServerConfig::builder().with_client_cert_verifier(
            WebPkiClientVerifier::builder(roots.into()).build().unwrap(),
        );
        let key = PrivateKeyDer::from_pem_file(self.path("server.key")).unwrap();
        let key = config
            .crypto_provider()
            .key_provider
            .load_private_key(key)
            .unwrap();
        // This way the certificate is not checked, so that it can be a bad one.
        let identity = CertifiedKey::new(
            vec![CertificateDer::from_pem_file(certificate).unwrap()],
            key,
        );
        let config = config.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        let (acceptor, port) = (
            tokio_rustls::TlsAcceptor::from(Arc::new(config)),
            free_port(),
        );
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let client = acceptor.accept(client);
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
                    tokio::io::copy_bidirectional(&mut client.await?, &mut server).await
                });
            }
        });
        port
    }

    /// Starts a relay with options that each name one of the files.
    fn relay(&self, rig: &Rig, url: &str, files: &[(&str, &str)]) -> Process {
        let options: Vec<_> = files
            .iter()
            .map(|(name, file)| format!("--option={name}={}", self.path(file)))
            .collect();
        rig.relay(
            url,
            &options
                .iter()
                .map(String::as_str)
                .chain(["--until-empty"])
                .collect::<Vec<_>>(),
        )
    }

    /// The server must ask for a client's certificate.
    async fn assert_both_sides_are_checked(&self, rig: &Rig, url: &str) {
        rig.enqueue("order", [("k", 1)]).await;
        for (files, complaint) in [
            (&FILES[1..], "certificate"),
            (&FILES[..1], "cannot publish"),
        ] {
            let mut stranger = self.relay(rig, url, files);
            stranger.until_logged(complaint).await;
            stranger.signal("TERM");
            stranger.succeeds().await;
            assert_eq!(rig.count("outbox").await, 1);
        }
        self.relay(rig, url, &FILES).succeeds().await;
        assert_eq!(rig.count("outbox").await, 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs OpenSSL: run `cargo xtask test`"]
async fn a_webhook_and_the_relay_check_each_other() {
    let (rig, certificates, mut webhook) = (
        Rig::sqlite().await,
        Certificates::new(),
        Webhook::start().await,
    );
    webhook.create("order").await;
    let port = certificates
        .front(&certificates.path("server.pem"), webhook.port)
        .await;
    certificates
        .assert_both_sides_are_checked(&rig, &format!("https://localhost:{port}/hook"))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs RabbitMQ and OpenSSL: run `cargo xtask test`"]
async fn rabbitmq_and_the_relay_check_each_other() {
    let (rig, certificates, port) = (Rig::sqlite().await, Certificates::new(), free_port());
    let [authority, certificate, key] =
        ["ca.pem", "server.pem", "server.key"].map(|name| certificates.path(name));
    let settings = format!(
        "listeners.ssl.1 = 127.0.0.1:{port}
         ssl_options.cacertfile = {authority}
         ssl_options.certfile = {certificate}
         ssl_options.keyfile = {key}
         ssl_options.verify = verify_peer
         ssl_options.fail_if_no_peer_cert = true
         ssl_cert_login_from = common_name
         auth_mechanisms.1 = PLAIN
         auth_mechanisms.2 = EXTERNAL"
    );
    let mut rabbit = <RabbitMq>::on(outbox_testbed::RabbitMq::with_plugins(
        &settings,
        &["rabbitmq_auth_mechanism_ssl"],
    ));
    rabbit.create("order").await;
    until("it listens with TLS", async || is_listening(port)).await;
    certificates
        .assert_both_sides_are_checked(&rig, &format!("amqps://localhost:{port}"))
        .await;

    // As RabbitMQ's manual writes it. The certificate has no IP address, and names the user.
    rabbit.server.control(&["add_user", "relay", "unused"]);
    rabbit
        .server
        .control(&["set_permissions", "relay", "", ".*", ""]);
    rig.enqueue("order", [("k", 2)]).await;
    let url = format!("amqps://127.0.0.1:{port}?auth_mechanism=external&verify=verify_peer");
    let files = [
        ("cacertfile", "ca.pem"),
        ("certfile", "client.pem"),
        ("keyfile", "client.key"),
    ];
    let mut misnamed = certificates.relay(&rig, &url, &files);
    misnamed.until_logged("not valid for name").await;
    misnamed.signal("TERM");
    misnamed.succeeds().await;
    certificates
        .relay(
            &rig,
            &format!("{url}&server_name_indication=localhost"),
            &files,
        )
        .succeeds()
        .await;
    assert_eq!(rabbit.take("order").await.len(), 2);
    until("it logs the user", async || {
        rabbit
            .server
            .server
            .log()
            .contains("user 'relay' authenticated")
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs NATS and OpenSSL: run `cargo xtask test`"]
async fn nats_and_the_relay_check_each_other() {
    let (rig, certificates) = (Rig::sqlite().await, Certificates::new());
    let [authority, certificate, key] =
        ["ca.pem", "server.pem", "server.key"].map(|name| certificates.path(name));
    let tls = [
        "--tlsverify",
        "--tlscacert",
        &authority,
        "--tlscert",
        &certificate,
        "--tlskey",
        &key,
    ];
    let nats =
        outbox_testbed::Nats::start(&[&tls[..], &["--user", "me", "--pass", "a/b"]].concat());
    let client = async_nats::ConnectOptions::with_user_and_password("me".into(), "a/b".into())
        .add_root_certificates(authority.into())
        .add_client_certificate(
            certificates.path("client.pem").into(),
            certificates.path("client.key").into(),
        )
        .connect(format!("localhost:{}", nats.port));
    async_nats::jetstream::new(client.await.unwrap())
        .create_stream(stream("order", 1000))
        .await
        .unwrap();
    certificates
        .assert_both_sides_are_checked(&rig, &format!("tls://me:a%2Fb@localhost:{}", nats.port))
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs OpenSSL: run `cargo xtask test`"]
async fn a_servers_version_1_certificate_is_named() {
    let (rig, certificates, webhook) = (
        Rig::sqlite().await,
        Certificates::new(),
        Webhook::start().await,
    );
    let port = certificates
        .front(&certificates.version_1("server"), webhook.port)
        .await;
    rig.enqueue("order", [("k", 1)]).await;
    for scheme in ["https", "amqps"] {
        let mut relay = certificates.relay(&rig, &format!("{scheme}://localhost:{port}"), &FILES);
        relay.until_logged("cannot publish").await;
        assert!(relay.log().contains("the server's certificate is X.509 v1"));
        relay.signal("TERM");
        relay.succeeds().await;
    }
}

#[tokio::test]
#[ignore = "needs OpenSSL: run `cargo xtask test`"]
async fn wrong_files_are_refused_at_start() {
    let (rig, certificates) = (Rig::sqlite().await, Certificates::new());
    certificates.version_1("client");
    let block = |label| format!("-----BEGIN {label}-----\nhunter2A\n-----END {label}-----\n");
    std::fs::write(
        certificates.path("encrypted.key"),
        block("ENCRYPTED PRIVATE KEY"),
    )
    .unwrap();
    std::fs::write(certificates.path("junk.pem"), block("CERTIFICATE")).unwrap();
    let refuses = |url: &str, options: &[String], message| {
        let arguments = ["relay", "--until-empty", "--to", url]
            .into_iter()
            .chain(options.iter().map(String::as_str));
        assert_refuses(&rig.url, &arguments.collect::<Vec<_>>(), message);
    };
    let option =
        |(name, file): &(&str, &str)| format!("--option={name}={}", certificates.path(file));
    for url in ["https://127.0.0.1:1", "amqps://127.0.0.1:1"] {
        for (files, message) in [
            (&[FILES[1]][..], "a `cert_file` and no `key_file`"),
            (&[FILES[2]], "a `key_file` and no `cert_file`"),
            (
                &[FILES[1], ("key_file", "missing")],
                "cannot read its `key_file`",
            ),
            (
                &[FILES[1], ("key_file", "client.pem")],
                "a `key_file` that is not PEM",
            ),
            (&[FILES[1], ("key_file", "encrypted.key")], "encrypted"),
            (&[FILES[1], ("key_file", "server.key")], "not the key of"),
            (
                &[("cert_file", "old.pem"), FILES[2]],
                "a `cert_file` that is X.509 v1",
            ),
            (&[("ca_file", "ca.key")], "a `ca_file` that is not PEM"),
            (&[("ca_file", "junk.pem")], "without a valid certificate"),
        ] {
            refuses(url, &files.iter().map(option).collect::<Vec<_>>(), message);
        }
        refuses(
            url,
            &[format!("--option=key_file={}", block("PRIVATE KEY"))],
            "not its contents",
        );
    }
    refuses(
        "http://127.0.0.1:1",
        &[option(&FILES[0])],
        "does not use TLS: start it with `https://`",
    );
}
