//! An empty database of each kind.

use outbox_runtime::Dialect;
use outbox_testbed::{MySql, Postgres, Vendor};
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    Sqlite,
    MySql(Vendor),
}

impl Kind {
    pub fn named(name: &str) -> Self {
        match name {
            "postgres" => Self::Postgres,
            "sqlite" => Self::Sqlite,
            "mariadb" => Self::MySql(Vendor::MariaDb),
            "mysql" => Self::MySql(Vendor::MySql),
            _ => panic!("no database is named {name}"),
        }
    }

    pub fn dialect(self) -> Dialect {
        match self {
            Self::Postgres => Dialect::Postgres,
            Self::Sqlite => Dialect::Sqlite,
            Self::MySql(_) => Dialect::MySql,
        }
    }
}

pub struct Database {
    pub url: String,
    /// The server's, if there is one.
    pub port: Option<u16>,
    _folder: Option<TempDir>,
}

impl Database {
    pub fn create(kind: Kind) -> Self {
        let (url, port, _folder) = match kind {
            Kind::Postgres => {
                let server = Postgres::shared();
                (server.create_database(), Some(server.port), None)
            }
            Kind::MySql(vendor) => {
                let server = MySql::shared(vendor);
                (server.create_database(), Some(server.port), None)
            }
            Kind::Sqlite => {
                let folder = TempDir::new().unwrap();
                let path = folder.path().join("shop.db");
                let file = rusqlite::Connection::open(&path).unwrap();
                file.pragma_update(None, "journal_mode", "WAL").unwrap();
                (format!("sqlite://{}", path.display()), None, Some(folder))
            }
        };
        Self { url, port, _folder }
    }
}
