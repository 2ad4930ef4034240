//! How far each projection has come.

use outbox_runtime::__private::{Driver, NOT_SET_UP, PROJECTION_STATUSES};

use super::Project;
use crate::pool::{parse, rows, texts};
use crate::{Error, Pool, Store};

/// One version of a projection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProjectionStatus {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: u32,
    /// Whether it has yet to take in the history from before it was set up.
    pub building: bool,
    /// About how many events it has yet to look at.
    pub lag: u64,
    /// Why it is stuck, if it is.
    pub error: Option<String>,
}

impl<P: Pool> Store<P> {
    /// Every projection that has been set up, or has failed to be, by name and version.
    pub async fn projections(&self) -> Result<Vec<ProjectionStatus>, Error> {
        let rows = rows(self.pool.__lend(false).await?.driver(), PROJECTION_STATUSES, &[]).await?;
        let statuses = rows.into_iter().map(|[name, version, building, lag, error]| {
            let error = Some(error).filter(|error| !error.is_empty());
            Ok(ProjectionStatus {
                name,
                version: parse(&version)?,
                building: !building.is_empty(),
                lag: parse(&lag)?,
                error,
            })
        });
        statuses.collect()
    }

    /// The highest version of a projection that has been built and has caught up: the one that readers should use.
    pub async fn serving(&self, name: &str) -> Result<Option<u32>, Error> {
        let sql = "SELECT CAST(version AS text) FROM outbox_projections p WHERE name = $1 AND built ORDER BY p.version DESC LIMIT 1";
        let newest = rows(self.pool.__lend(false).await?.driver(), sql, &texts![name]).await?.pop();
        newest.map(|[version]| parse(&version)).transpose()
    }

    /// Deletes a version's checkpoints, and leaves its tables to you. Stop its projectors first to retire it. One that
    /// runs on sets it up again and rebuilds it in place, and its tables are incomplete meanwhile.
    pub async fn remove_projection(&self, name: &str, version: u32) -> Result<(), Error> {
        let (mut tx, id) = (self.pool.__lend(true).await?, texts![name, version]);
        tx.driver()
            .execute("DELETE FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint)", &id)
            .await?;
        clear_set_up_error(tx.driver(), name, version).await?;
        tx.driver().execute("DELETE FROM outbox_applied WHERE name = $1 AND version = CAST($2 AS bigint)", &id).await?;
        tx.commit().await
    }
}

/// A row of `outbox_projections`.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    pub worker: u32,
    pub workers: u32,
    pub position: u64,
    pub has_error: bool,
    pub is_built: bool,
}

/// A projection's checkpoints, worker 0 first.
pub(super) async fn read<C>(driver: &mut dyn Driver, projection: &dyn Project<C>) -> Result<Vec<Checkpoint>, Error> {
    let sql = "SELECT CAST(worker AS text), CAST(workers AS text), CAST(position AS text), coalesce(error, ''), \
               CASE WHEN built THEN 'yes' ELSE '' END FROM outbox_projections p WHERE name = $1 AND version = CAST($2 AS bigint) ORDER BY p.worker";
    let rows = rows(driver, sql, &texts![projection.name(), projection.version()]).await?;
    let checkpoints = rows.iter().map(|[worker, workers, position, error, built]| {
        let workers = parse::<std::num::NonZeroU32>(workers)?.get();
        Ok(Checkpoint {
            worker: parse(worker)?,
            workers,
            position: parse(position)?,
            has_error: !error.is_empty(),
            is_built: !built.is_empty(),
        })
    });
    checkpoints.collect()
}

impl Checkpoint {
    /// Moves it, and locks it until the transaction ends. Returns false if another instance has moved it first.
    pub async fn advance<C>(
        self,
        driver: &mut dyn Driver,
        projection: &dyn Project<C>,
        to: u64,
    ) -> Result<bool, Error> {
        let sql = "UPDATE outbox_projections SET position = CAST($6 AS bigint) WHERE name = $1 AND version = CAST($2 AS bigint) \
                   AND worker = CAST($3 AS integer) AND workers = CAST($4 AS integer) AND position = CAST($5 AS bigint)";
        let parameters = texts![projection.name(), projection.version(), self.worker, self.workers, self.position, to];
        Ok(driver.execute(sql, &parameters).await? > 0)
    }
}

/// Removes the workers that have reached the end of their build.
pub(super) async fn dismiss_workers<C>(driver: &mut dyn Driver, projection: &dyn Project<C>) -> Result<(), Error> {
    let sql = "DELETE FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker > 0 AND position >= \
               (SELECT position FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0)";
    Ok(driver.execute(sql, &texts![projection.name(), projection.version()]).await.map(drop)?)
}

pub(super) async fn set_built<C>(driver: &mut dyn Driver, projection: &dyn Project<C>) -> Result<(), Error> {
    // With builders, it has been removed and set up again meanwhile.
    let sql = "UPDATE outbox_projections SET built = TRUE WHERE name = $1 AND version = CAST($2 AS bigint) AND NOT EXISTS \
               (SELECT 1 FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint) AND worker > 0)";
    Ok(driver.execute(sql, &texts![projection.name(), projection.version()]).await.map(drop)?)
}

/// Stores why it is stuck, or the empty string.
pub(super) async fn set_error<C>(
    driver: &mut dyn Driver,
    projection: &dyn Project<C>,
    error: &str,
) -> Result<(), Error> {
    let sql = "UPDATE outbox_projections SET error = nullif($3, '') WHERE name = $1 AND version = CAST($2 AS bigint) AND worker = 0";
    Ok(driver.execute(sql, &texts![projection.name(), projection.version(), storable(error)]).await.map(drop)?)
}

async fn store_set_up_error<P: Pool>(pool: &P, name: &str, version: u32, error: &str) -> Result<(), Error> {
    let sql = "INSERT INTO outbox_projections (name, version, worker, workers, position, error) \
               VALUES ($1, CAST($2 AS bigint), 0, 1, 0, $3) \
               ON CONFLICT (name, version, worker) DO UPDATE SET error = excluded.error";
    let parameters = texts![[name, NOT_SET_UP].concat(), version, storable(error)];
    Ok(pool.__lend(false).await?.driver().execute(sql, &parameters).await.map(drop)?)
}

async fn clear_set_up_error(driver: &mut dyn Driver, name: &str, version: u32) -> Result<(), Error> {
    let sql = "DELETE FROM outbox_projections WHERE name = $1 AND version = CAST($2 AS bigint)";
    Ok(driver.execute(sql, &texts![[name, NOT_SET_UP].concat(), version]).await.map(drop)?)
}

fn storable(error: &str) -> String {
    error.chars().take(1000).map(|character| if character.is_control() { ' ' } else { character }).collect()
}

/// Gives a position to every event that has committed, and returns the last.
pub(super) async fn head(driver: &mut dyn Driver) -> Result<u64, Error> {
    const BATCH: u64 = 5000;
    let sql = "SELECT CAST((SELECT coalesce(max(position), 0) FROM outbox_events) AS text), CAST(count(*) AS text) FROM \
               (SELECT 1 FROM outbox_events WHERE position IS NULL ORDER BY recorded_at LIMIT 5000) AS unplaced";
    let mut has_placed_all = false;
    loop {
        let [last, unplaced] = rows(driver, sql, &[]).await?.pop().ok_or(Error::Damaged)?;
        if has_placed_all || unplaced == "0" {
            return parse(&last);
        }
        // SQLite never gets here: its rows have positions from the start.
        driver.script(include_str!("../sql/place.sql")).await?;
        has_placed_all = parse::<u64>(&unplaced)? < BATCH;
    }
}

/// Sets a projection up, unless that has been done, with so many workers for the history so far.
pub(super) async fn register<P: Pool>(
    pool: &P,
    projection: &dyn Project<P::Connection>,
    workers: u32,
) -> Result<(), Error> {
    let (name, version) = (projection.name(), projection.version());
    let outcome = set_up(pool, projection, workers).await;
    // Failing to report is no further failure.
    if let Err(error) = &outcome {
        let _ = store_set_up_error(pool, name, version, &error.to_string()).await;
    } else if let Ok(mut connection) = pool.__lend(false).await {
        let _ = clear_set_up_error(connection.driver(), name, version).await;
    }
    outcome
}

async fn set_up<P: Pool>(pool: &P, projection: &dyn Project<P::Connection>, workers: u32) -> Result<(), Error> {
    let head = {
        let mut connection = pool.__lend(false).await?;
        if !read(connection.driver(), projection).await?.is_empty() {
            return Ok(());
        }
        head(connection.driver()).await?
    };
    let mut tx = pool.__lend(true).await?;
    if add(tx.driver(), projection, 0, workers, head).await? {
        for worker in (1..=workers).filter(|_| head > 0) {
            add(tx.driver(), projection, worker, workers, 0).await?;
        }
        set_built(tx.driver(), projection).await?;
        projection.set_up(tx.connection()).await?;
    }
    tx.commit().await
}

/// Gives more workers to a build that has one and has not begun.
pub(super) async fn split<P: Pool>(
    pool: &P,
    projection: &dyn Project<P::Connection>,
    workers: u32,
) -> Result<(), Error> {
    let sql = "UPDATE outbox_projections SET workers = CAST($3 AS integer) WHERE name = $1 AND version = CAST($2 AS bigint) \
               AND workers = 1 AND (worker = 0 OR position = 0)";
    let mut tx = pool.__lend(true).await?;
    if tx.driver().execute(sql, &texts![projection.name(), projection.version(), workers]).await? < 2 {
        return Ok(());
    }
    for worker in 2..=workers {
        add(tx.driver(), projection, worker, workers, 0).await?;
    }
    tx.commit().await
}

async fn add<C>(
    driver: &mut dyn Driver,
    projection: &dyn Project<C>,
    worker: u32,
    workers: u32,
    position: u64,
) -> Result<bool, Error> {
    let sql = "INSERT INTO outbox_projections (name, version, worker, workers, position) VALUES \
               ($1, CAST($2 AS bigint), CAST($3 AS integer), CAST($4 AS integer), CAST($5 AS bigint)) ON CONFLICT DO NOTHING";
    Ok(driver.execute(sql, &texts![projection.name(), projection.version(), worker, workers, position]).await? > 0)
}
