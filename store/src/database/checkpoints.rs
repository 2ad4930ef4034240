//! How far each projection has come, in `outbox_projections`.

use std::num::NonZeroU32;

use outbox_runtime::__private::{NOT_SET_UP, ProjectionStatus};
use outbox_runtime::__private::{execute, rows};
use outbox_runtime::Dialect;

use super::values::{parse, texts};
use super::{Database, sql};
use crate::error::Error;

impl Database<'_> {
    /// Ends the transaction if its process freezes, and so frees its locks.
    pub async fn limit_idle_time(&mut self) -> Result<(), Error> {
        self.script_on(Dialect::Postgres, sql::postgres::LIMIT_IDLE_TIME)
            .await
    }

    /// Worker 0 first.
    pub async fn checkpoints(&mut self, id: ProjectionId<'_>) -> Result<Vec<Checkpoint>, Error> {
        rows(self.0, sql::CHECKPOINTS, &texts![id.name, id.version])
            .await?
            .iter()
            .map(Checkpoint::read)
            .collect()
    }

    /// Returns false if that worker has one.
    pub async fn add_checkpoint(
        &mut self,
        id: ProjectionId<'_>,
        worker: u32,
        workers: u32,
        position: u64,
    ) -> Result<bool, Error> {
        Ok(execute(
            self.0,
            sql::ADD_CHECKPOINT,
            &texts![id.name, id.version, worker, workers, position],
        )
        .await?
            > 0)
    }

    /// Moves it, and locks it until the transaction ends. Returns false if another instance has moved it first.
    pub async fn advance_checkpoint(
        &mut self,
        id: ProjectionId<'_>,
        from: Checkpoint,
        to: u64,
    ) -> Result<bool, Error> {
        let parameters = texts![
            id.name,
            id.version,
            from.worker,
            from.workers,
            from.position,
            to
        ];
        Ok(execute(self.0, sql::ADVANCE_CHECKPOINT, &parameters).await? > 0)
    }

    pub async fn delete_checkpoints(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        Ok(execute(
            self.0,
            sql::DELETE_CHECKPOINTS,
            &texts![id.name, id.version],
        )
        .await
        .map(drop)?)
    }

    /// Changes a build that has one worker and has not begun. If this returns false it was not one, so roll back.
    pub async fn set_workers(&mut self, id: ProjectionId<'_>, workers: u32) -> Result<bool, Error> {
        Ok(execute(
            self.0,
            sql::SET_WORKERS,
            &texts![id.name, id.version, workers],
        )
        .await?
            >= 2)
    }

    /// Removes the workers that have reached the end of their build.
    pub async fn delete_finished_workers(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        Ok(execute(
            self.0,
            sql::DELETE_FINISHED_WORKERS,
            &texts![id.name, id.version],
        )
        .await
        .map(drop)?)
    }

    /// Whether another version of its name is set up, or any has been removed.
    pub async fn has_other_version(&mut self, id: ProjectionId<'_>) -> Result<bool, Error> {
        Ok(!rows::<1>(
            self.0,
            sql::HAS_OTHER_VERSION,
            &texts![id.name, id.version, removed(id)],
        )
        .await?
        .is_empty())
    }

    /// Its row has no worker 0, which keeps it out of the status.
    pub async fn record_removal(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        self.add_checkpoint(
            ProjectionId {
                name: &removed(id),
                version: id.version,
            },
            1,
            1,
            0,
        )
        .await
        .map(drop)
    }

    /// Does nothing while a build has workers.
    pub async fn set_built(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        Ok(
            execute(self.0, sql::SET_BUILT, &texts![id.name, id.version])
                .await
                .map(drop)?,
        )
    }

    /// Stores why it is stuck, or the empty string.
    pub async fn set_error(&mut self, id: ProjectionId<'_>, error: &str) -> Result<(), Error> {
        Ok(execute(
            self.0,
            sql::SET_ERROR,
            &texts![id.name, id.version, storable(error)],
        )
        .await
        .map(drop)?)
    }

    pub async fn record_set_up_error(
        &mut self,
        id: ProjectionId<'_>,
        error: &str,
    ) -> Result<(), Error> {
        let (sql, name) = (sql::RECORD_SET_UP_ERROR, [id.name, NOT_SET_UP].concat());
        Ok(
            execute(self.0, sql, &texts![name, id.version, storable(error)])
                .await
                .map(drop)?,
        )
    }

    pub async fn clear_set_up_error(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        self.delete_checkpoints(ProjectionId {
            name: &[id.name, NOT_SET_UP].concat(),
            ..id
        })
        .await
    }

    /// The highest version that has been built.
    pub async fn serving(&mut self, name: &str) -> Result<Option<u32>, Error> {
        rows(self.0, sql::SERVING, &texts![name])
            .await?
            .pop()
            .map(|[version]| parse(&version))
            .transpose()
    }

    pub async fn statuses(&mut self) -> Result<Vec<ProjectionStatus>, Error> {
        let sql = ProjectionStatus::__query(self.0.dialect());
        let rows = rows(self.0, sql, &[]).await?;
        rows.into_iter()
            .map(|row| ProjectionStatus::__from_row(row).ok_or(Error::Damaged))
            .collect()
    }
}

/// One version of a projection.
#[derive(Clone, Copy)]
pub(crate) struct ProjectionId<'a> {
    pub name: &'a str,
    pub version: u32,
}

/// A row of `outbox_projections`.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    pub worker: u32,
    pub workers: u32,
    pub position: u64,
    pub has_error: bool,
    pub is_built: bool,
}

impl Checkpoint {
    fn read([worker, workers, position, error, built]: &[String; 5]) -> Result<Self, Error> {
        Ok(Self {
            worker: parse(worker)?,
            workers: parse::<NonZeroU32>(workers)?.get(),
            position: parse(position)?,
            has_error: !error.is_empty(),
            is_built: !built.is_empty(),
        })
    }
}

fn storable(error: &str) -> String {
    error
        .chars()
        .take(1000)
        .map(|character| {
            if character.is_control() {
                ' '
            } else {
                character
            }
        })
        .collect()
}

/// A stored format.
fn removed(id: ProjectionId<'_>) -> String {
    format!("{} (removed)", id.name)
}
