//! A projection's first checkpoints, and whether those that it has still hold.

use super::AnyProjection;
use crate::database;
use crate::database::checkpoints::ProjectionId;
use crate::error::Error;
use crate::pool::Pool;

/// Sets a projection up, unless that has been done, with so many workers for the history so far.
pub(crate) async fn register<P: Pool>(
    pool: &P,
    projection: &dyn AnyProjection<P::Connection>,
    workers: u32,
) -> Result<(), Error> {
    let outcome = set_up(pool, projection, workers).await;
    // Failing to report is no further failure.
    let _ = report(pool, projection.id(), outcome.as_ref().err()).await;
    outcome
}

/// Fails if another build of the program, with fewer types in its set, has moved this version past one of them.
pub(crate) async fn check_nothing_is_missed<P: Pool>(
    pool: &P,
    projection: &dyn AnyProjection<P::Connection>,
) -> Result<(), Error> {
    let id = projection.id();
    let types = database::on(pool.__any().__acquire().await?.driver())?
        .passed_over(id)
        .await?;
    let missed = types.into_iter().find(|name| projection.reads(name));
    missed.map_or(Ok(()), |event_type| {
        Err(Error::NeedsRebuild {
            name: id.name,
            event_type,
        })
    })
}

/// Inline and other projections keep their places apart, so one that has changed its kind would get events twice.
pub(crate) async fn check_kind<P: Pool>(
    pool: &P,
    projection: &dyn AnyProjection<P::Connection>,
) -> Result<(), Error> {
    let (id, mut connection) = (projection.id(), pool.__any().__acquire().await?);
    let mut database = database::on(connection.driver())?;
    let has_had_events =
        matches!(database.checkpoints(id).await?[..], [follower] if follower.position > 0);
    match (projection.is_inline(), database.has_applied(id).await?) {
        (true, false) if has_had_events => {}
        (false, true) => {}
        _ => return Ok(()),
    }
    Err(Error::UnsafeProjection {
        name: id.name,
        problem: "has changed its `INLINE`: raise its `VERSION` too",
    })
}

/// Gives more workers to a build that has one and has not begun.
pub(crate) async fn split<P: Pool>(
    pool: &P,
    id: ProjectionId<'_>,
    workers: u32,
) -> Result<(), Error> {
    let mut tx = pool.__any().__begin(database::sql::BEGIN).await?;
    if !database::on(tx.driver())?.set_workers(id, workers).await? {
        return Ok(());
    }
    for worker in 2..=workers {
        database::on(tx.driver())?
            .add_checkpoint(id, worker, workers, 0)
            .await?;
    }
    Ok(tx.commit().await?)
}

async fn set_up<P: Pool>(
    pool: &P,
    projection: &dyn AnyProjection<P::Connection>,
    workers: u32,
) -> Result<(), Error> {
    let id = projection.id();
    let head = {
        let mut connection = pool.__any().__acquire().await?;
        let mut database = database::on(connection.driver())?;
        if !database.checkpoints(id).await?.is_empty() {
            return Ok(());
        }
        database.head().await?
    };
    let mut tx = pool.__any().__begin(database::sql::BEGIN).await?;
    if database::on(tx.driver())?
        .add_checkpoint(id, 0, workers, head)
        .await?
    {
        if !projection.has_set_up(tx.connection())
            && database::on(tx.driver())?.has_other_version(id).await?
        {
            return Err(Error::UnsafeProjection {
                name: id.name,
                problem: "would add to the rows of its earlier build: give it a `set_up` that makes new tables, or empties the old",
            });
        }
        for worker in (1..=workers).filter(|_| head > 0) {
            database::on(tx.driver())?
                .add_checkpoint(id, worker, workers, 0)
                .await?;
        }
        database::on(tx.driver())?.set_built(id).await?;
        database::on(tx.driver())?.clear_passed_over(id).await?;
        projection.set_up(tx.connection()).await?;
    }
    Ok(tx.commit().await?)
}

async fn report<P: Pool>(
    pool: &P,
    id: ProjectionId<'_>,
    error: Option<&Error>,
) -> Result<(), Error> {
    let mut connection = pool.__any().__acquire().await?;
    let mut database = database::on(connection.driver())?;
    if let Some(error) = error {
        database.record_set_up_error(id, &error.to_string()).await?;
        // Another process may have set it up meanwhile.
        if database.checkpoints(id).await?.is_empty() {
            return Ok(());
        }
    }
    database.clear_set_up_error(id).await
}
