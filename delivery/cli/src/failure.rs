//! Why a command failed, and its exit code.

use std::io;
use std::net::SocketAddr;
use std::process::ExitCode;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The command ran, and what it checks does not hold.
    #[error("{0}")]
    Check(String),
    #[error("no database is given: pass --database-url, or set DATABASE_URL")]
    NoDatabase,
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Outbox(#[from] outbox_relay::Error),
    #[error("cannot serve metrics on {0}: {1}; choose another address")]
    Listen(SocketAddr, io::Error),
    #[error("cannot start: {0}")]
    Start(io::Error),
    #[error("cannot write to standard output: {0}")]
    Output(io::Error),
}

// `#[from]` would also return the error from `source()`, and the message has it already.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl Failure {
    pub fn report(&self) -> ExitCode {
        if matches!(self, Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::from(2);
        }
        eprintln!("error: {}", crate::output::plain(&self.to_string()));
        ExitCode::from(if matches!(self, Self::Check(_)) { 1 } else { 2 })
    }
}
