//! TLS that trusts only the URL's `ssl-ca`.
//!
//! sqlx adds that authority to the system's, and takes neither a verifier nor a stream. So it connects to a private
//! socket here, and this module makes the real connection. Both legs have TLS, so that logins work as usual.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlSslMode};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::verifier::{Verifier, provider};

/// The files are read for each connection, so that they can be rotated.
pub(super) struct Authority {
    pub file: PathBuf,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub server_name: String,
}

impl Authority {
    #[cfg(unix)]
    pub async fn connect(&self, options: &MySqlConnectOptions) -> sqlx::Result<MySqlConnection> {
        use std::os::unix::fs::PermissionsExt;

        use tokio::net::{TcpStream, UnixListener, UnixStream};

        let private = std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir()?;
        let socket = folder.path().join("mysql");
        let listener = UnixListener::bind(&socket)?;
        let checks_name = matches!(options.get_ssl_mode(), MySqlSslMode::VerifyIdentity);
        let bridge = async {
            let (client, _) = listener.accept().await?;
            if let Some(path) = options.get_socket() {
                return self
                    .bridge(client, UnixStream::connect(path).await?, checks_name)
                    .await;
            }
            let server = TcpStream::connect((
                options.get_host().trim_matches(['[', ']']),
                options.get_port(),
            ))
            .await?;
            server.set_nodelay(true)?;
            self.bridge(client, server, checks_name).await
        };
        let local = options
            .clone()
            .socket(socket)
            .ssl_mode(MySqlSslMode::Required);
        let (connection, ()) = tokio::try_join!(local.connect(), async { Ok(bridge.await?) })?;
        Ok(connection)
    }

    #[cfg(not(unix))]
    pub async fn connect(&self, _: &MySqlConnectOptions) -> sqlx::Result<MySqlConnection> {
        let problem = "`ssl-ca` needs Unix: add the authority to the system's, and use `ssl-mode=verify_identity`";
        Err(io::Error::other(problem).into())
    }

    async fn bridge(
        &self,
        mut client: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        mut server: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        checks_name: bool,
    ) -> io::Result<()> {
        // The server's greeting, and the client's request for TLS.
        forward_packet(&mut server, &mut client).await?;
        forward_packet(&mut client, &mut server).await?;
        let name = ServerName::try_from(self.server_name.clone()).map_err(io::Error::other)?;
        let connector = TlsConnector::from(Arc::new(self.client_config(checks_name)?));
        let mut server = connector.connect(name, server).await?;
        let acceptor = TlsAcceptor::from(Arc::new(local_config().map_err(io::Error::other)?));
        let mut client = acceptor.accept(client).await?;
        tokio::spawn(async move {
            let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
                (tokio::io::split(&mut client), tokio::io::split(&mut server));
            // Once either side has gone, the other is dropped, even if it is silent.
            tokio::select! {
                _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
                _ = tokio::io::copy(&mut from_server, &mut to_client) => {}
            }
        });
        Ok(())
    }

    fn client_config(&self, checks_name: bool) -> io::Result<ClientConfig> {
        let (provider, given) = (provider(), read::<CertificateDer>("ssl-ca", &self.file)?);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(given.iter().cloned());
        let verifier = Verifier {
            roots: Some(roots),
            given,
            checks_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder =
            ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((chain, key)) = &self.identity else {
            return Ok(builder.with_no_client_auth());
        };
        let key = read::<PrivateKeyDer>("ssl-key", key)?.remove(0);
        builder
            .with_client_auth_cert(read("ssl-cert", chain)?, key)
            .map_err(io::Error::other)
    }
}

/// With a certificate that nobody checks.
fn local_config() -> Result<ServerConfig, Box<dyn std::error::Error + Send + Sync>> {
    let made = rcgen::generate_simple_self_signed([])?;
    let builder =
        ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    Ok(builder
        .with_no_client_auth()
        .with_single_cert(vec![made.cert.into()], key)?)
}

async fn forward_packet(
    from: &mut (impl AsyncRead + Unpin),
    to: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    // Three bytes of length, and a sequence number.
    let head = from.read_u32_le().await?;
    let mut packet = head.to_le_bytes().to_vec();
    packet.resize(4 + (head & 0xff_ffff) as usize, 0);
    from.read_exact(&mut packet[4..]).await?;
    to.write_all(&packet).await
}

/// Gives at least one item. The parser's own message may quote a key.
fn read<T: PemObject>(setting: &str, file: &PathBuf) -> io::Result<Vec<T>> {
    let unusable = |cause: &dyn std::fmt::Display| {
        io::Error::other(format!("cannot use `{setting}`: {cause}"))
    };
    let text = std::fs::read(file).map_err(|error| unusable(&error))?;
    let items = T::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>();
    items
        .ok()
        .filter(|items| !items.is_empty())
        .ok_or_else(|| unusable(&"it must be in PEM form, and not encrypted"))
}
