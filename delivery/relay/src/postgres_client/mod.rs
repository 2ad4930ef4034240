//! A PostgreSQL client for simple queries and replication, which reads its settings as libpq does.
//!
//! sqlx has no replication, one host and no channel binding, and adds `sslrootcert` to its own authorities.

mod connector;
mod host;
mod login;
mod passfile;
mod settings;
mod tls;
mod url;
pub(crate) mod wire;

pub(crate) use connector::Connector;
pub(crate) use settings::Settings;
