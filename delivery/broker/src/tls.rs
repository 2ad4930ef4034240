//! The certificates that an address's options name, and the cryptography that rustls uses.

use std::fmt::Display;
use std::path::PathBuf;

use crate::address::Address;
use crate::error::AddressError;

const OPTIONS: [&str; 3] = ["ca_file", "cert_file", "key_file"];
const VERSION_1: &str =
    "X.509 v1, and only v3 is supported: issue it again with an extension such as `subjectAltName`";

pub struct TlsFiles {
    /// `ca_file`.
    pub authorities: Option<Pem>,
    /// `cert_file` and `key_file`.
    pub identity: Option<Identity>,
}

pub struct Identity {
    pub certificate: Pem,
    pub key: Pem,
}

pub struct Pem {
    pub path: PathBuf,
    pub text: String,
}

impl Address {
    /// Takes `ca_file`, `cert_file` and `key_file`, and refuses them unless `self.tls` is set. A caller that turns TLS
    /// on by other means than the scheme sets it first.
    pub fn tls_files(&mut self) -> Result<TlsFiles, AddressError> {
        self.refuse_without_tls(&OPTIONS)?;
        let authorities = self.pem("ca_file", "CERTIFICATE")?;
        let identity = match (
            self.pem("cert_file", "CERTIFICATE")?,
            self.pem("key_file", "PRIVATE KEY")?,
        ) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key }),
            (None, None) => None,
            (Some(_), None) => {
                return Err(self.error("has a `cert_file` and no `key_file`: give both"));
            }
            (None, Some(_)) => {
                return Err(self.error("has a `key_file` and no `cert_file`: give both"));
            }
        };
        let files = TlsFiles {
            authorities,
            identity,
        };
        // Kafka's client uses OpenSSL, which reads more than rustls does.
        #[cfg(feature = "rustls")]
        if self.kind() != crate::address::Kind::Kafka {
            files.check().map_err(|problem| self.error(problem))?;
        }
        Ok(files)
    }

    pub(crate) fn refuse_without_tls(&self, options: &[&str]) -> Result<(), AddressError> {
        match options.iter().find(|name| !self.tls && self.options.contains_key(**name)) {
            Some(name) => Err(self.error(format!(
                "has the option `{name}` and does not use TLS: start it with `{}s://`, or remove the option",
                self.scheme
            ))),
            None => Ok(()),
        }
    }

    fn pem(&mut self, name: &str, label: &str) -> Result<Option<Pem>, AddressError> {
        let path = self.options.get(name).map(PathBuf::from);
        let Some((path, text)) = path.zip(self.file(name)?) else {
            return Ok(None);
        };
        if !text.contains(&format!("{label}-----")) {
            return Err(self.error(format!(
                "has a `{name}` that is not PEM: it needs a `BEGIN {label}` block"
            )));
        }
        Ok(Some(Pem { path, text }))
    }
}

/// Gives rustls a provider for this process, unless the application has chosen one. Call it before making a connector.
pub fn install_provider() {
    #[cfg(feature = "rustls")]
    #[allow(deprecated, reason = "the alternative adds a large C library")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A failure to connect, in words that name the cause where rustls has only a code for it.
pub fn explain(error: impl Display) -> String {
    let error = error.to_string();
    if is_about_version_1(&error) {
        format!("the server's certificate is {VERSION_1}")
    } else {
        error
    }
}

/// rustls wraps this error in a type that it does not export.
fn is_about_version_1(error: &str) -> bool {
    error.contains("UnsupportedCertVersion")
}

#[cfg(feature = "rustls")]
impl TlsFiles {
    /// Finds at start what would otherwise fail each connection. The parser's own messages quote the file.
    fn check(&self) -> Result<(), String> {
        use rustls::pki_types::pem::PemObject;
        use rustls::pki_types::{CertificateDer, PrivateKeyDer};

        let certificates = |name: &str, pem: &Pem| {
            let all =
                CertificateDer::pem_slice_iter(pem.text.as_bytes()).collect::<Result<Vec<_>, _>>();
            all.ok()
                .filter(|all| !all.is_empty())
                .ok_or_else(|| format!("has a `{name}` whose PEM is damaged"))
        };
        if let Some(authorities) = &self.authorities
            && rustls::RootCertStore::empty()
                .add_parsable_certificates(certificates("ca_file", authorities)?)
                .0
                == 0
        {
            return Err("has a `ca_file` without a valid certificate".to_owned());
        }
        let (Some(identity), Some(provider)) = (
            &self.identity,
            rustls::crypto::CryptoProvider::get_default(),
        ) else {
            return Ok(());
        };
        let key = PrivateKeyDer::from_pem_slice(identity.key.text.as_bytes()).map_err(
            |_| "has a `key_file` that is encrypted or damaged: `openssl pkey` writes a plain one",
        )?;
        match rustls::sign::CertifiedKey::from_der(
            certificates("cert_file", &identity.certificate)?,
            key,
            provider,
        ) {
            Ok(_) => Ok(()),
            Err(rustls::Error::InconsistentKeys(_)) => Err(
                "has a `key_file` that is not the key of the first certificate in its `cert_file`"
                    .to_owned(),
            ),
            Err(error) if is_about_version_1(&error.to_string()) => {
                Err(format!("has a `cert_file` that is {VERSION_1}"))
            }
            Err(error) => Err(format!(
                "cannot use its `cert_file` and `key_file`: {error}"
            )),
        }
    }
}
