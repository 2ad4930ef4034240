//! Authentication. Each request of the server is held against the settings before any secret answers it.

use std::path::PathBuf;

use bytes::{Buf, Bytes};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;

use super::host::Host;
use super::passfile;
use super::wire::{Connection, Fault};

/// As `require_auth` names them.
pub(crate) const METHODS: [&str; 7] = [
    "none",
    "password",
    "md5",
    "scram-sha-256",
    "gss",
    "sspi",
    "oauth",
];

const OK: u32 = 0;
const CLEARTEXT: u32 = 3;
const MD5: u32 = 5;
const SASL: u32 = 10;
const SASL_CONTINUE: u32 = 11;
const SASL_FINAL: u32 = 12;

pub(crate) struct Login {
    pub user: String,
    pub database: String,
    pub password: Option<String>,
    /// Read at each login, so that a password can be rotated.
    pub password_files: Vec<PathBuf>,
    pub binding: Binding,
    pub methods: Vec<&'static str>,
}

/// `channel_binding`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    Disable,
    Prefer,
    Require,
}

impl Login {
    /// Follows the start-up message. `end_point` is the hash of the server's certificate.
    pub async fn run(
        &self,
        connection: &mut Connection,
        host: &Host,
        end_point: Option<Vec<u8>>,
    ) -> Result<(), Fault> {
        let (kind, mut body) = request(connection).await?;
        match kind {
            OK => return self.allow("none", false),
            CLEARTEXT => {
                self.allow("password", false)?;
                let password = self.password(host)?;
                connection
                    .send(|message| frontend::password_message(password.as_bytes(), message))
                    .await?;
            }
            MD5 => {
                self.allow("md5", false)?;
                let salt = body.try_get_u32()?.to_be_bytes();
                let hash = md5_hash(self.user.as_bytes(), self.password(host)?.as_bytes(), salt);
                connection
                    .send(|message| frontend::password_message(hash.as_bytes(), message))
                    .await?;
            }
            SASL => {
                let offers = |mechanism: &str| {
                    body.split(|byte| *byte == 0)
                        .any(|name| name == mechanism.as_bytes())
                };
                let (mechanism, binding) =
                    match end_point.filter(|_| self.binding != Binding::Disable) {
                        Some(hash) if offers(SCRAM_SHA_256_PLUS) => (
                            SCRAM_SHA_256_PLUS,
                            ChannelBinding::tls_server_end_point(hash),
                        ),
                        _ if !offers(SCRAM_SHA_256) => return Err(unsupported()),
                        // This tells a server whose offer was removed on the way.
                        Some(_) => (SCRAM_SHA_256, ChannelBinding::unrequested()),
                        None => (SCRAM_SHA_256, ChannelBinding::unsupported()),
                    };
                self.allow("scram-sha-256", mechanism == SCRAM_SHA_256_PLUS)?;
                let mut scram = ScramSha256::new(self.password(host)?.as_bytes(), binding);
                connection
                    .send(|message| {
                        frontend::sasl_initial_response(mechanism, scram.message(), message)
                    })
                    .await?;
                scram.update(&expect(connection, SASL_CONTINUE).await?)?;
                connection
                    .send(|message| frontend::sasl_response(scram.message(), message))
                    .await?;
                scram.finish(&expect(connection, SASL_FINAL).await?)?;
            }
            _ => return Err(unsupported()),
        }
        expect(connection, OK).await.map(drop)
    }

    fn allow(&self, method: &str, is_bound: bool) -> Result<(), Fault> {
        let setting = if self.binding == Binding::Require && !is_bound {
            "`channel_binding=require` forbids: that takes SCRAM over TLS, with an RSA or ECDSA certificate"
        } else if !self.methods.contains(&method) {
            "`require_auth` forbids"
        } else {
            return Ok(());
        };
        Err(Fault::Refused(format!(
            "no password was sent, since the server's login is `{method}`, which {setting}"
        )))
    }

    fn password(&self, host: &Host) -> Result<String, Fault> {
        let filed = || {
            self.password_files
                .iter()
                .find_map(|path| passfile::find(path, host, &self.database, &self.user))
        };
        let missing = "the server asks for a password: give one in the URL, in `PGPASSWORD` or in a password file";
        self.password
            .clone()
            .or_else(filed)
            .ok_or_else(|| Fault::Refused(missing.to_owned()))
    }
}

async fn request(connection: &mut Connection) -> Result<(u32, Bytes), Fault> {
    match connection.receive().await? {
        (b'R', mut body) => Ok((body.try_get_u32()?, body)),
        _ => Err(Fault::Protocol),
    }
}

async fn expect(connection: &mut Connection, expected: u32) -> Result<Bytes, Fault> {
    let (kind, body) = request(connection).await?;
    if kind == expected {
        Ok(body)
    } else {
        Err(Fault::Protocol)
    }
}

fn unsupported() -> Fault {
    let problem = "the server asks for a login such as GSSAPI or OAuth: allow a password or a client certificate";
    Fault::Refused(problem.to_owned())
}
