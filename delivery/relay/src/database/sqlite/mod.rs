//! SQLite.

mod adoption;
mod connection;
mod queue;
mod schema;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::BoxFuture;
use sqlx::sqlite::SqlitePoolOptions;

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
        let options = (*self.pool.connect_options()).clone();
        let file = self.folder().join(name);
        let options = options.filename(&file).create_if_missing(false);
        // A connection would go on reading a file that was deleted, and never see the one that has its name now.
        let opened = Mutex::new(inode(&file));
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .before_acquire(move |_, _| {
                let (mut opened, now) = (
                    opened.lock().unwrap_or_else(PoisonError::into_inner),
                    inode(&file),
                );
                Box::pin(std::future::ready(Ok(
                    std::mem::replace(&mut *opened, now) == now
                )))
            });
        Arc::new(Self::new(pool.connect_lazy_with(options)))
    }
}

/// Windows deletes no file that is open.
fn inode(file: &Path) -> Option<u64> {
    #[cfg(unix)]
    return file
        .metadata()
        .ok()
        .as_ref()
        .map(std::os::unix::fs::MetadataExt::ino);
    #[cfg(not(unix))]
    file.exists().then_some(0)
}

impl Sqlite {
    fn folder(&self) -> PathBuf {
        Path::new(".")
            .join(self.pool.connect_options().get_filename())
            .with_file_name("")
    }
}

impl super::cdc::Cdc for Sqlite {}
