//! Each TLS form trusts the given authority, and no stranger.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use outbox_testbed::{Program, Server, free_port, run};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream};

use crate::brokers::Broker;
use crate::brokers::nats::stream;
use crate::brokers::rabbitmq::RabbitMq;
use crate::brokers::webhook::Webhook;
use crate::rig::Rig;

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

    /// Ends TLS in front of a plain port.
    async fn front(&self, target: u16) -> u16 {
        let chain = vec![CertificateDer::from_pem_file(self.path("server.pem")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(self.path("server.key")).unwrap();
        #[allow(deprecated, reason = "it takes the provider that the rig has installed")]
        let config = rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
        let (acceptor, port) = (tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(config)), free_port());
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

    async fn assert_is_checked(&self, rig: &Rig, url: &str) {
        rig.enqueue("order", [("k", 1)]).await;
        let mut stranger = rig.relay(url, &[]);
        stranger.until_logged("certificate").await;
        stranger.signal("TERM");
        stranger.succeeds().await;
        assert_eq!(rig.count("outbox").await, 1);
        rig.relay(url, &["--until-empty", "--option", &format!("ca_file={}", self.path("ca.pem"))]).succeeds().await;
        assert_eq!(rig.count("outbox").await, 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the brokers and OpenSSL: run `cargo xtask test`"]
async fn certificates_are_checked() {
    let (rig, certificates) = (Rig::sqlite().await, Certificates::new());

    let mut webhook = Webhook::start().await;
    webhook.create("order").await;
    certificates
        .assert_is_checked(&rig, &format!("https://localhost:{}/hook", certificates.front(webhook.port).await))
        .await;

    let mut rabbit = RabbitMq::start().await;
    rabbit.create("order").await;
    certificates
        .assert_is_checked(&rig, &format!("amqps://localhost:{}", certificates.front(rabbit.server.port).await))
        .await;

    let (certificate, key) = (certificates.path("server.pem"), certificates.path("server.key"));
    let nats = outbox_testbed::Nats::start(&[
        "--tls",
        "--tlscert",
        &certificate,
        "--tlskey",
        &key,
        "--user",
        "me",
        "--pass",
        "a/b",
    ]);
    let options = async_nats::ConnectOptions::with_user_and_password("me".into(), "a/b".into());
    let client =
        options.add_root_certificates(certificates.path("ca.pem").into()).connect(format!("localhost:{}", nats.port));
    async_nats::jetstream::new(client.await.unwrap()).create_stream(stream("order", 1000)).await.unwrap();
    certificates.assert_is_checked(&rig, &format!("tls://me:a%2Fb@localhost:{}", nats.port)).await;
}
