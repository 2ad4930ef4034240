//! The migrations, and which of them a database has.

/// One numbered SQL file, for teams that migrate with a tool of their own. It records itself in the history.
#[derive(Clone, Copy, Debug)]
pub struct Migration {
    pub(crate) version: u32,
    pub(crate) file_name: &'static str,
    pub(crate) sql: &'static str,
}

impl Migration {
    /// Its number, from 1.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// A name such as `0001_outbox.sql`.
    pub fn file_name(&self) -> &'static str {
        self.file_name
    }

    /// The statements, to be run in one transaction.
    pub fn sql(&self) -> &'static str {
        self.sql
    }

    /// Whether it makes a table, a view, an index or a sequence of this name.
    pub(crate) fn creates(&self, name: &str) -> bool {
        let words: Vec<_> = self.sql.split([' ', '\n', ')', '.']).collect();
        let kinds = [
            "TABLE", "EXISTS", "VIEW", "INDEX", "SEQUENCE", "NAME", "%s", "%1$s",
        ];
        words
            .windows(2)
            .any(|pair| pair[1] == name && kinds.contains(&pair[0]))
    }
}

/// The highest version in `outbox_migrations` that this build works on. Older code stops at a higher one, so a
/// migration that it can survive is additive: it records itself in `outbox_additive_migrations`, and leaves this alone.
pub const BASE_VERSION: u32 = 2;

/// The last migration that a relay or a consumer cannot do without. The next one has only triggers.
pub const REQUIRED_VERSION: u32 = 7;

/// Every migration in `migrations/FOLDER`.
macro_rules! migrations {
    ($folder:literal) => {
        migrations!($folder:
            1 "0001_outbox.sql"
            2 "0002_store.sql"
            3 "0003_additive_migrations.sql"
            4 "0004_consumer.sql"
            5 "0005_scheduled.sql"
            6 "0006_commands.sql"
            7 "0007_safe_defaults.sql"
            8 "0008_key_triggers.sql"
        )
    };
    ($folder:literal: $($version:literal $file:literal)*) => {
        &[$(Migration {
            version: $version,
            file_name: $file,
            sql: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/migrations/", $folder, "/", $file)),
        }),*]
    };
}
pub(crate) use migrations;

/// What a database has applied.
#[derive(Default)]
pub(crate) struct History {
    /// The highest version in `outbox_migrations`, or 0.
    pub base: u32,
    pub additive: Vec<u32>,
    /// Whether the history has the version 0, which says that the outbox has its other name.
    pub is_beside: bool,
    /// The tables, views, indexes and sequences whose names start with `outbox`, whoever has made them.
    pub names: Vec<String>,
}

impl History {
    pub fn has(&self, version: u32) -> bool {
        version <= self.base || self.additive.contains(&version)
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.iter().any(|found| found == name)
    }

    /// None on tables that this build must leave alone.
    pub fn lacking(&self, all: &[Migration]) -> Vec<Migration> {
        all.iter()
            .filter(|migration| self.base <= BASE_VERSION && !self.has(migration.version))
            .copied()
            .collect()
    }
}
