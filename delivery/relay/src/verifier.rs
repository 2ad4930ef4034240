//! Checks a database server's certificate against exactly the authorities that it is given.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::der::{Decode, Encode};
use x509_cert::spki::SubjectPublicKeyInfoOwned;
use x509_cert::{Certificate, Version};

#[derive(Debug)]
pub(crate) struct Verifier {
    /// Without them, any certificate is taken.
    pub roots: Option<RootCertStore>,
    /// The authorities that the user has named.
    pub given: Vec<CertificateDer<'static>>,
    pub checks_name: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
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

/// The application's, if it has chosen one.
pub(crate) fn provider() -> std::sync::Arc<CryptoProvider> {
    #[allow(deprecated, reason = "the alternative adds a large C library")]
    CryptoProvider::get_default()
        .cloned()
        .unwrap_or_else(|| crypto::ring::default_provider().into())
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
