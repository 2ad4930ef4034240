//! TLS, by libpq's rules for whom to trust.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore,
    SignatureScheme, SupportedProtocolVersion,
};
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use sqlx::postgres::PgSslMode;
use tokio_rustls::TlsConnector;
use x509_cert::der::{Decode, Encode};
use x509_cert::spki::SubjectPublicKeyInfoOwned;
use x509_cert::{Certificate, Version};

use super::wire::{Fault, Socket};

#[derive(Clone)]
pub(super) struct Tls {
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
pub(super) enum Pem {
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
        #[allow(deprecated, reason = "the alternative adds a large C library")]
        let provider = CryptoProvider::get_default()
            .cloned()
            .unwrap_or_else(|| crypto::ring::default_provider().into());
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

/// The key of a certificate of X.509 version 1, which rustls does not read. The recipe in PostgreSQL's manual makes
/// those with OpenSSL before 3.2.
fn version_1_key(certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoOwned> {
    let signed = Certificate::from_der(certificate).ok()?.tbs_certificate;
    (signed.version == Version::V1).then_some(signed.subject_public_key_info)
}

fn is_in_date(certificate: &CertificateDer, now: UnixTime) -> bool {
    Certificate::from_der(certificate).is_ok_and(|certificate| {
        let validity = certificate.tbs_certificate.validity;
        let [from, to] =
            [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
        (from..=to).contains(&now.as_secs())
    })
}

#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    given: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = &self.roots else {
            return Ok(ServerCertVerified::assertion());
        };
        let parse = || {
            ParsedCertificate::try_from(certificate).map_err(|error| {
                let problem = "its certificate is X.509 version 1, which cannot be verified: issue it again with a subjectAltName";
                version_1_key(certificate).map_or(error, |_| rustls::Error::General(problem.to_owned()))
            })
        };
        // A self-signed certificate is often marked as an authority, which a chain may not start with.
        if !(self.given.contains(certificate) && is_in_date(certificate, now)) {
            verify_server_cert_signed_by_trust_anchor(
                &parse()?,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&parse()?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let Some(key) = version_1_key(certificate) else {
            return crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms);
        };
        let schemes = self
            .algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signed.scheme);
        let is_valid = schemes
            .flat_map(|(_, algorithms)| *algorithms)
            .any(|algorithm| {
                algorithm
                    .verify_signature(
                        key.subject_public_key.raw_bytes(),
                        message,
                        signed.signature(),
                    )
                    .is_ok()
            });
        if is_valid {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match version_1_key(certificate).and_then(|key| key.to_der().ok()) {
            Some(key) => crypto::verify_tls13_signature_with_raw_key(
                message,
                &key.into(),
                signed,
                &self.algorithms,
            ),
            None => crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
