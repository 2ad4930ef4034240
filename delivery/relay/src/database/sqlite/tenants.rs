//! One file of many. All share a number of open files, and an idle one is opened only when it has changed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use sqlx::sqlite::SqlitePoolOptions;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Sqlite;
use crate::database::script::{Job, Runner};
use crate::database::sql;
use crate::database::tenants::{Tenant, Turns};
use crate::database::watch::{Watch, times};
use crate::error::Error;

/// So many files stay open between their scripts, with up to three descriptors each.
const KEPT_OPEN: usize = 128;
/// A file system may give one time to all writes within this long.
const COARSEST_TIME: Duration = Duration::from_secs(2);
/// A commit shows only after its last write has been synced, so an unchanged file is still read this often.
const TRUST: Duration = Duration::from_secs(30);

/// The other resting files wait for this one's answer, so a locked one is left to its own engine.
const PATIENCE: Duration = Duration::from_millis(250);

/// What the files of one folder share.
pub(super) struct Folder {
    turns: Arc<Turns>,
    places: Arc<Semaphore>,
}

pub(super) struct File {
    pub tenant: Tenant,
    path: PathBuf,
    places: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// It lets the connection stay open.
    place: Option<OwnedSemaphorePermit>,
    /// Of the file that the connection has opened.
    inode: Option<u64>,
    answer: Option<Answer>,
}

struct Answer {
    modified: SystemTime,
    asked_at: Instant,
    until_work: Option<Duration>,
}

impl Default for Folder {
    fn default() -> Self {
        Self {
            turns: Arc::default(),
            places: Arc::new(Semaphore::new(KEPT_OPEN)),
        }
    }
}

impl Sqlite {
    pub(super) fn tenant(&self, name: &str, path: PathBuf) -> Self {
        let options = (*self.pool.connect_options())
            .clone()
            .filename(&path)
            .create_if_missing(false);
        let file = Arc::new(File {
            tenant: Tenant::new(name, &self.shared.turns),
            path,
            places: Arc::clone(&self.shared.places),
            state: Mutex::default(),
        });
        let [opened, acquired, released] = [(); 3].map(|()| Arc::clone(&file));
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .after_connect(move |_, _| {
                opened.state().inode = inode(&opened.path);
                Box::pin(async { Ok(()) })
            })
            // A connection would go on reading a file that was deleted, and never see the one that has its name now.
            .before_acquire(move |_, _| {
                Box::pin(std::future::ready(Ok(
                    acquired.state().inode == inode(&acquired.path)
                )))
            })
            .after_release(move |_, _| {
                Box::pin(std::future::ready(Ok(released.state().place.is_some())))
            });
        let mut tenant = Self::new(pool.connect_lazy_with(options));
        tenant.file = Some(file);
        tenant
    }
}

impl File {
    /// Keeps the file open from now on, if there is room. Says whether there is.
    pub fn claim_place(&self) -> bool {
        let mut state = self.state();
        state.place = state
            .place
            .take()
            .or_else(|| Arc::clone(&self.places).try_acquire_owned().ok());
        state.place.is_some()
    }

    /// When the file or its log was last written. Each reader creates an empty log.
    fn modified(&self) -> Option<SystemTime> {
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        let log = std::fs::metadata(log).ok().filter(|log| log.len() > 0);
        let own = self.path.metadata().ok()?.modified().ok()?;
        Some(own.max(log.and_then(|log| log.modified().ok()).unwrap_or(own)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Watch for Sqlite {
    fn questions_at_once(&self) -> usize {
        1
    }

    fn question(&self) -> String {
        sql::sqlite::UNTIL_WORK.to_owned()
    }

    async fn ask(&self, question: &str) -> Result<Vec<Option<Duration>>, Error> {
        let Some(file) = &self.file else {
            return times(&self.run(Job::Read, question).await?);
        };
        let (modified, asked_at) = (file.modified(), Instant::now());
        let has_place = file.state().place.take().is_some();
        if let Some(last) = &file.state().answer
            && Some(last.modified) == modified
            && last.asked_at.elapsed() < TRUST
            && !has_place
        {
            return Ok(vec![
                last.until_work
                    .map(|time| time.saturating_sub(last.asked_at.elapsed())),
            ]);
        }
        let modified = modified.filter(|time| time.elapsed().is_ok_and(|age| age > COARSEST_TIME));
        let asking = async {
            let answer = tokio::time::timeout(PATIENCE, self.run_now(Job::Read, question)).await;
            answer.map_err(Error::database)?
        };
        let until_work = times(&Tenant::in_turn(Some(&file.tenant), Box::pin(asking)).await?)?
            .pop()
            .flatten();
        file.state().answer = modified.map(|modified| Answer {
            modified,
            asked_at,
            until_work,
        });
        Ok(vec![until_work])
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
