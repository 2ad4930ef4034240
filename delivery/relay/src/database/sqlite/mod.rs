//! SQLite.

mod adoption;
mod connection;
mod queue;
mod schema;
mod tenants;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::error::Error;

pub(crate) use connection::Sqlite;

/// Its schemas are the files in its folder. Opening one shows whether it has an outbox.
impl super::Database for Sqlite {
    fn schemas(&self) -> BoxFuture<'_, Result<Vec<(String, bool)>, Error>> {
        Box::pin(async {
            let folder = self.folder();
            let unlisted =
                |error| Error::database(format_args!("cannot list {}: {error}", folder.display()));
            let files = std::fs::read_dir(&folder).map_err(unlisted)?.flatten();
            let names = files.filter_map(|file| file.file_name().into_string().ok());
            // A backup has another extension, and must not be delivered from.
            let options = self.pool.connect_options();
            let is_alike =
                |name: &String| Path::new(name).extension() == options.get_filename().extension();
            let is_journal = |name: &String| {
                ["-journal", "-shm", "-wal"]
                    .iter()
                    .any(|end| name.ends_with(end))
            };
            let names = names.filter(|name| is_alike(name) && !is_journal(name));
            Ok(names.map(|name| (name, true)).collect())
        })
    }

    fn in_schema(&self, name: &str) -> Arc<dyn super::Database> {
        Arc::new(self.tenant(name, self.folder().join(name)))
    }
}

impl Sqlite {
    fn folder(&self) -> PathBuf {
        Path::new(".")
            .join(self.pool.connect_options().get_filename())
            .with_file_name("")
    }
}

impl super::cdc::Cdc for Sqlite {}
