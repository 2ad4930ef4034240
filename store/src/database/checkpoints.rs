//! How far each projection has come, in `outbox_projections`.

use std::num::NonZeroU32;

use async_trait::async_trait;
use outbox_runtime::__private::{NOT_SET_UP, ProjectionStatus};

use super::statement::{Runner, parse, rows, texts};
use crate::error::Error;

pub(crate) struct Statements {
    pub checkpoints: &'static str,
    pub add_checkpoint: &'static str,
    pub advance_checkpoint: &'static str,
    pub delete_checkpoints: &'static str,
    pub set_workers: &'static str,
    pub delete_finished_workers: &'static str,
    pub set_built: &'static str,
    pub has_other_version: &'static str,
    pub set_error: &'static str,
    pub record_set_up_error: &'static str,
    pub serving: &'static str,
}

#[async_trait]
pub(crate) trait Checkpoints: Runner {
    fn statements(&self) -> &'static Statements;

    /// Ends the transaction if its process freezes, and so frees its locks.
    async fn limit_idle_time(&mut self) -> Result<(), Error>;

    /// Worker 0 first.
    async fn checkpoints(&mut self, id: ProjectionId<'_>) -> Result<Vec<Checkpoint>, Error> {
        let sql = self.statements().checkpoints;
        rows(self.driver(), sql, &texts![id.name, id.version])
            .await?
            .iter()
            .map(Checkpoint::read)
            .collect()
    }

    /// Returns false if that worker has one.
    async fn add_checkpoint(
        &mut self,
        id: ProjectionId<'_>,
        worker: u32,
        workers: u32,
        position: u64,
    ) -> Result<bool, Error> {
        let sql = self.statements().add_checkpoint;
        Ok(self
            .driver()
            .execute(sql, &texts![id.name, id.version, worker, workers, position])
            .await?
            > 0)
    }

    /// Moves it, and locks it until the transaction ends. Returns false if another instance has moved it first.
    async fn advance_checkpoint(
        &mut self,
        id: ProjectionId<'_>,
        from: Checkpoint,
        to: u64,
    ) -> Result<bool, Error> {
        let sql = self.statements().advance_checkpoint;
        let parameters = texts![
            id.name,
            id.version,
            from.worker,
            from.workers,
            from.position,
            to
        ];
        Ok(self.driver().execute(sql, &parameters).await? > 0)
    }

    async fn delete_checkpoints(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        let sql = self.statements().delete_checkpoints;
        Ok(self
            .driver()
            .execute(sql, &texts![id.name, id.version])
            .await
            .map(drop)?)
    }

    /// Changes a build that has one worker and has not begun. If this returns false it was not one, so roll back.
    async fn set_workers(&mut self, id: ProjectionId<'_>, workers: u32) -> Result<bool, Error> {
        let sql = self.statements().set_workers;
        Ok(self
            .driver()
            .execute(sql, &texts![id.name, id.version, workers])
            .await?
            >= 2)
    }

    /// Removes the workers that have reached the end of their build.
    async fn delete_finished_workers(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        let sql = self.statements().delete_finished_workers;
        Ok(self
            .driver()
            .execute(sql, &texts![id.name, id.version])
            .await
            .map(drop)?)
    }

    /// Whether another version of its name is set up, or any has been removed.
    async fn has_other_version(&mut self, id: ProjectionId<'_>) -> Result<bool, Error> {
        let sql = self.statements().has_other_version;
        Ok(!rows::<1>(
            self.driver(),
            sql,
            &texts![id.name, id.version, removed(id)],
        )
        .await?
        .is_empty())
    }

    /// Its row has no worker 0, which keeps it out of the status.
    async fn record_removal(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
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
    async fn set_built(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        let sql = self.statements().set_built;
        Ok(self
            .driver()
            .execute(sql, &texts![id.name, id.version])
            .await
            .map(drop)?)
    }

    /// Stores why it is stuck, or the empty string.
    async fn set_error(&mut self, id: ProjectionId<'_>, error: &str) -> Result<(), Error> {
        let sql = self.statements().set_error;
        Ok(self
            .driver()
            .execute(sql, &texts![id.name, id.version, storable(error)])
            .await
            .map(drop)?)
    }

    async fn record_set_up_error(
        &mut self,
        id: ProjectionId<'_>,
        error: &str,
    ) -> Result<(), Error> {
        let (sql, name) = (
            self.statements().record_set_up_error,
            [id.name, NOT_SET_UP].concat(),
        );
        Ok(self
            .driver()
            .execute(sql, &texts![name, id.version, storable(error)])
            .await
            .map(drop)?)
    }

    async fn clear_set_up_error(&mut self, id: ProjectionId<'_>) -> Result<(), Error> {
        self.delete_checkpoints(ProjectionId {
            name: &[id.name, NOT_SET_UP].concat(),
            ..id
        })
        .await
    }

    /// The highest version that has been built.
    async fn serving(&mut self, name: &str) -> Result<Option<u32>, Error> {
        let sql = self.statements().serving;
        rows(self.driver(), sql, &texts![name])
            .await?
            .pop()
            .map(|[version]| parse(&version))
            .transpose()
    }

    async fn statuses(&mut self) -> Result<Vec<ProjectionStatus>, Error> {
        let sql = ProjectionStatus::__query(self.driver().dialect());
        let rows = rows(self.driver(), sql, &[]).await?;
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
