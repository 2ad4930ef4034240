//! The handle on a database.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use outbox_runtime::__private::BASE_VERSION;
use outbox_runtime::{Dialect, Migration};

use crate::database::Database;
#[cfg(feature = "sqlx09-mysql")]
use crate::database::mysql::MySql;
#[cfg(feature = "sqlx09-postgres")]
use crate::database::postgres::Postgres;
use crate::database::schema::Presence;
#[cfg(feature = "sqlx09-sqlite")]
use crate::database::sqlite::Sqlite;
use crate::error::{Error, check};

/// A database with an outbox in it. Clones share their connections.
///
/// Make one with [`connect`](Self::connect), or from a sqlx pool with `From`. On PostgreSQL and MySQL it takes up
/// to eight connections out of that pool for good, and the pool opens others in their place.
#[derive(Clone)]
pub struct Outbox {
    pub(crate) database: Arc<dyn Database>,
}

impl Outbox {
    /// Connects to `postgres://…`, `mysql://…`, `mariadb://…` or `sqlite:…`. A SQLite file must exist, unless the URL
    /// ends in `?mode=rwc`.
    ///
    /// A PostgreSQL URL and the `PG*` variables mean what they do to libpq, and a MySQL URL what it does to sqlx. A
    /// setting that is not supported is an error.
    #[allow(
        clippy::unused_async,
        reason = "it awaits nothing in a build without a database"
    )]
    pub async fn connect(url: &str) -> Result<Self, Error> {
        match url.split(':').next() {
            #[cfg(feature = "sqlx09-postgres")]
            Some("postgres" | "postgresql") => Postgres::connect(url).await.map(Self::new),
            #[cfg(feature = "sqlx09-sqlite")]
            Some("sqlite") => Sqlite::connect(url).await.map(Self::new),
            #[cfg(feature = "sqlx09-mysql")]
            Some("mysql" | "mariadb") => MySql::connect(url).await.map(Self::new),
            _ => Err(Error::setting(
                "the database URL",
                "names no database of this build: write `postgres://user:password@host/name`, `mysql://user:password@host/name` or `sqlite://path`",
            )),
        }
    }

    /// The kind of database.
    pub fn dialect(&self) -> Dialect {
        self.database.dialect()
    }

    /// Installs or upgrades the tables, as [`outbox_runtime::migrate`] does. Tables that this build cannot work on are
    /// an error.
    pub async fn migrate(&self) -> Result<(), Error> {
        self.upgrade().await.map(drop)
    }

    /// As [`migrate`](Self::migrate). It gives the additive migrations that it has left for the tables' owner.
    #[doc(hidden)]
    pub async fn upgrade(&self) -> Result<Vec<Migration>, Error> {
        let left = self.database.migrate().await?;
        self.check_version().await.map(|()| left)
    }

    /// The outbox's schema, if it is not the first on the search path.
    #[doc(hidden)]
    pub async fn later_schema(&self) -> Result<Option<String>, Error> {
        self.database.later_schema().await
    }

    /// The outbox of each schema that matches, as in [`Relay::database_schemas`](crate::Relay::database_schemas).
    #[doc(hidden)]
    pub async fn tenants(
        &self,
        patterns: &str,
        also_without_tables: bool,
    ) -> Result<BTreeMap<String, Self>, Error> {
        check(
            !patterns.trim().is_empty(),
            "the pattern of schemas",
            "is empty: give one, or leave the setting out",
        )?;
        let mut schemas = self.database.schemas().await?;
        schemas.retain(|(name, has_tables)| {
            (also_without_tables || *has_tables)
                && patterns
                    .split(',')
                    .any(|pattern| matches(pattern.trim(), name))
        });
        let tenant = |(name, _): (String, bool)| {
            let database = self.database.in_schema(&name);
            (name, Self { database })
        };
        Ok(schemas.into_iter().map(tenant).collect())
    }

    /// For what needs migration 5.
    pub(crate) async fn require_scheduled(&self) -> Result<(), Error> {
        self.check_version().await?;
        check(
            self.database.scheduled_table().await? != Presence::Missing,
            "the outbox's tables",
            "lack migration 5: as their owner, run `outbox migrate`",
        )
    }

    pub(crate) async fn check_version(&self) -> Result<(), Error> {
        accept_version(self.database.version().await?)
    }

    /// Fails with what must be changed before a relay can run.
    pub(crate) async fn check_for_relay(&self) -> Result<(), Error> {
        self.check_version().await?;
        check(
            !self.database.lacks_destinations().await,
            "the outbox's tables",
            "lack migration 7: as their owner, run `outbox migrate`",
        )?;
        self.database.check_settings().await?;
        let grants = self.database.missing_grants().await?;
        if grants.is_empty() {
            Ok(())
        } else {
            Err(Error::Privilege {
                fix: grants.join(" "),
            })
        }
    }

    fn new(database: impl Database + 'static) -> Self {
        Self {
            database: Arc::new(database),
        }
    }
}

#[cfg(feature = "sqlx09-postgres")]
impl From<sqlx::PgPool> for Outbox {
    fn from(pool: sqlx::PgPool) -> Self {
        Self::new(Postgres::new(pool))
    }
}

#[cfg(feature = "sqlx09-sqlite")]
impl From<sqlx::SqlitePool> for Outbox {
    fn from(pool: sqlx::SqlitePool) -> Self {
        Self::new(Sqlite::new(pool))
    }
}

#[cfg(feature = "sqlx09-mysql")]
impl From<sqlx::MySqlPool> for Outbox {
    fn from(pool: sqlx::MySqlPool) -> Self {
        Self::new(MySql::new(pool))
    }
}

impl fmt::Debug for Outbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Outbox").field(&self.dialect()).finish()
    }
}

/// Additive migrations have a history of their own, and do not show in this number.
pub(crate) fn accept_version(found: u32) -> Result<(), Error> {
    match found.cmp(&BASE_VERSION) {
        Ordering::Less => Err(Error::NotMigrated {
            found,
            needed: BASE_VERSION,
        }),
        Ordering::Equal => Ok(()),
        Ordering::Greater => Err(Error::Newer {
            found,
            known: BASE_VERSION,
        }),
    }
}

/// `*` stands for any text.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name
        .strip_prefix(first)
        .and_then(|name| name.strip_suffix(last));
    let mut parts = middle.split('*');
    inner.is_some_and(|inner| {
        parts
            .try_fold(inner, |left, part| Some(left.split_once(part)?.1))
            .is_some()
    })
}

#[test]
fn a_star_matches_any_text() {
    for (pattern, name) in [
        ("a", "a"),
        ("*", ""),
        ("t_*", "t_1"),
        ("*.db", "a.db"),
        ("a*b*c*d", "abxcd"),
    ] {
        assert!(matches(pattern, name), "{pattern}");
    }
    for (pattern, name) in [
        ("a", "ab"),
        ("t_*", "tx1"),
        ("a*a", "a"),
        ("a*b*c*d", "acbd"),
    ] {
        assert!(!matches(pattern, name), "{pattern}");
    }
}
