//! One of the servers that a URL names.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

pub(crate) struct Host {
    /// A name, an address, or the folder of a socket.
    pub name: String,
    pub address: Option<IpAddr>,
    pub port: u16,
}

impl Host {
    pub fn socket(&self) -> Option<PathBuf> {
        (self.address.is_none() && self.name.starts_with('/'))
            .then(|| socket(&self.name, self.port))
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.port)
    }
}

pub(crate) fn socket(folder: &str, port: u16) -> PathBuf {
    Path::new(folder).join(format!(".s.PGSQL.{port}"))
}
