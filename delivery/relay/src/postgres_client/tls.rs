//! TLS, by libpq's rules for whom to trust.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, InconsistentKeys, RootCertStore, SupportedProtocolVersion,
};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use sqlx::postgres::PgSslMode;
use tokio_rustls::TlsConnector;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::wire::{Fault, Socket};
use crate::verifier::{Verifier, provider};

#[derive(Clone)]
pub(crate) struct Tls {
    pub mode: PgSslMode,
    /// With neither these nor the system's, any certificate is taken.
    pub authorities: Option<Pem>,
    pub trusts_system: bool,
    /// A certificate and its key.
    pub identity: Option<(Pem, Pem)>,
    pub versions: Vec<&'static SupportedProtocolVersion>,
    pub sends_name: bool,
}

/// A file is read for each connection, so that it can be rotated.
#[derive(Clone)]
pub(crate) enum Pem {
    File(PathBuf),
    Inline(String),
}

impl Tls {
    pub fn is_required(mode: PgSslMode) -> bool {
        matches!(
            mode,
            PgSslMode::Require | PgSslMode::VerifyCa | PgSslMode::VerifyFull
        )
    }

    /// Also gives the hash for channel binding, if the certificate has one.
    pub async fn handshake(
        &self,
        socket: Box<dyn Socket>,
        name: ServerName<'static>,
    ) -> Result<(Box<dyn Socket>, Option<Vec<u8>>), Fault> {
        let tls = self.clone();
        let config = tokio::task::spawn_blocking(move || tls.config())
            .await
            .map_err(io::Error::other)??;
        let stream = TlsConnector::from(Arc::new(config))
            .connect(name, socket)
            .await
            .map_err(|error| explain(&error))?;
        let hash = stream
            .get_ref()
            .1
            .peer_certificates()
            .and_then(|chain| end_point(chain.first()?));
        Ok((Box::new(stream), hash))
    }

    fn config(&self) -> Result<ClientConfig, Fault> {
        let provider = provider();
        let given: Vec<CertificateDer> = self
            .authorities
            .as_ref()
            .map_or(Ok(Vec::new()), |pem| pem.read("sslrootcert"))?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(given.iter().cloned());
        if self.trusts_system {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let verifier = Verifier {
            roots: (self.trusts_system || self.authorities.is_some()).then_some(roots),
            given,
            // Anyone can get a public authority's certificate for some name.
            checks_name: matches!(self.mode, PgSslMode::VerifyFull)
                || self.trusts_system && self.authorities.is_none(),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_protocol_versions(&self.versions);
        let builder = builder.map_err(|error| unusable("ssl_min_protocol_version", error))?;
        let builder = builder
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some((chain, key)) => {
                let key = provider
                    .key_provider
                    .load_private_key(key.read::<PrivateKeyDer>("sslkey")?.remove(0));
                let identity = CertifiedKey::new(
                    chain.read("sslcert")?,
                    key.map_err(|error| unusable("sslkey", error))?,
                );
                // Any other doubt is the server's to settle, and it takes X.509 version 1.
                if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
                    return Err(unusable("sslkey", "it is not the key of `sslcert`"));
                }
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        Ok(config)
    }
}

impl Pem {
    /// Gives at least one item.
    fn read<T: PemObject>(&self, setting: &str) -> Result<Vec<T>, Fault> {
        let text = match self {
            Self::File(path) => std::fs::read(path).map_err(|error| unusable(setting, error))?,
            Self::Inline(text) => text.clone().into_bytes(),
        };
        // The parser's own message may quote a key.
        let items = T::pem_slice_iter(&text)
            .collect::<Result<Vec<_>, _>>()
            .ok()
            .filter(|items| !items.is_empty());
        items.ok_or_else(|| unusable(setting, "it must be in PEM form, and not encrypted"))
    }
}

fn unusable(setting: &str, cause: impl std::fmt::Display) -> Fault {
    Fault::Refused(format!("cannot use `{setting}`: {cause}"))
}

fn explain(error: &io::Error) -> Fault {
    Fault::Handshake(match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "no trusted authority has signed its certificate: name the one that has in `sslrootcert`".to_owned()
        }
        Some(rustls::Error::General(problem)) => problem.clone(),
        _ => format!("TLS failed: {error}"),
    })
}

/// `tls-server-end-point` of RFC 5929: the certificate under its signature's hash, with SHA-256 for weaker ones.
fn end_point(certificate: &CertificateDer) -> Option<Vec<u8>> {
    let algorithm = Certificate::from_der(certificate)
        .ok()?
        .signature_algorithm
        .oid
        .to_string();
    let (rsa, ecdsa) = (
        algorithm.strip_prefix("1.2.840.113549.1.1."),
        algorithm.strip_prefix("1.2.840.10045.4."),
    );
    Some(match (rsa, ecdsa) {
        (Some("4" | "5" | "11"), _) | (_, Some("1" | "3.2")) => {
            Sha256::digest(certificate).to_vec()
        }
        (Some("14"), _) | (_, Some("3.1")) => Sha224::digest(certificate).to_vec(),
        (Some("12"), _) | (_, Some("3.3")) => Sha384::digest(certificate).to_vec(),
        (Some("13"), _) | (_, Some("3.4")) => Sha512::digest(certificate).to_vec(),
        _ => return None,
    })
}
