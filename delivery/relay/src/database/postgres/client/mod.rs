//! A PostgreSQL client for simple queries and replication, which reads its settings as libpq does.
//!
//! sqlx has no replication, one host and no channel binding, and adds `sslrootcert` to its own authorities.

mod connector;
mod host;
mod link;
mod login;
mod passfile;
#[cfg(feature = "cdc")]
mod replication;
mod settings;
mod tls;
mod url;
mod wire;

pub(super) use connector::Connector;
pub(super) use link::Link;
#[cfg(feature = "cdc")]
pub(super) use replication::ReplicationConnection;
pub(super) use settings::Settings;
