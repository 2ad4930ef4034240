//! The tables themselves.

use async_trait::async_trait;
use outbox_runtime::__private::upgrade;
use outbox_runtime::{Dialect, Migration};

use super::connection::MySql;
use crate::database::schema::Schema;
use crate::database::script::{Job, Runner, fill, identifier};
use crate::database::sql;
use crate::error::{Error, check};

const TABLE_ACCESS_DENIED: Option<u16> = Some(1142);
const COLUMN_ACCESS_DENIED: Option<u16> = Some(1143);
pub(super) const NO_SUCH_TABLE: Option<u16> = Some(1146);

/// Each table that a relay works on, one of its columns, and the privileges.
const NEEDS: [(&str, &str, &[&str]); 11] = [
    ("outbox", "seq", &["SELECT", "INSERT", "DELETE"]),
    ("outbox_epoch", "epoch", &["SELECT", "UPDATE"]),
    ("outbox_key_locks", "key_hash", &["SELECT", "DELETE"]),
    ("outbox_migrations", "version", &["SELECT"]),
    ("outbox_parked", "seq", &["SELECT", "INSERT", "DELETE"]),
    (
        "outbox_published",
        "version",
        &["SELECT", "INSERT", "UPDATE"],
    ),
    ("outbox_relays", "lease_ms", &["SELECT", "INSERT", "DELETE"]),
    ("outbox_relays_lock", "single", &["SELECT", "UPDATE"]),
    (
        "outbox_retained",
        "position",
        &["SELECT", "INSERT", "DELETE"],
    ),
    ("outbox_scheduled", "seq", &["SELECT", "DELETE"]),
    ("outbox_scheduled_lock", "single", &["SELECT", "UPDATE"]),
];

#[async_trait]
impl Schema for MySql {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    async fn migrate(&self) -> Result<Vec<Migration>, Error> {
        let mut connection = self.open_in_schema().await?;
        Ok(upgrade(&mut connection).await?)
    }

    /// The catalog hides the tables that a user may not read, so it cannot tell whether they are there.
    async fn version(&self) -> Result<u32, Error> {
        match self.attempt(Job::Read, sql::mysql::VERSION).await {
            Ok(rows) => rows.first().map_or(Ok(0), |row| self.table.learn(row)),
            Err(refusal) if refusal.number == NO_SUCH_TABLE => Ok(0),
            Err(refusal) if refusal.number == TABLE_ACCESS_DENIED => Err(Error::Privilege {
                fix: self.missing_grants().await?.join(" "),
            }),
            Err(refusal) => Err(refusal.error),
        }
    }

    async fn check_settings(&self) -> Result<(), Error> {
        check_flushing(
            self.one(Job::Read, "SELECT @@innodb_flush_log_at_trx_commit = 0")
                .await?
                .flag(0),
        )
    }

    /// It asks the server to check each statement, since the catalog leaves out what a role gives.
    async fn missing_grants(&self) -> Result<Vec<String>, Error> {
        let mut grants = Vec::new();
        for (table, column, privileges) in NEEDS {
            let mut missing = Vec::new();
            for &privilege in privileges {
                if !self.may(privilege, table, column).await? {
                    missing.push(privilege);
                }
            }
            if !missing.is_empty() {
                let row = self.one(Job::Read, sql::mysql::GRANTEE).await?;
                let (database, account) = (name(&row.text(0)), row.text(1));
                let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
                let (missing, user, host) = (missing.join(", "), name(user), name(host));
                let table = self.table.spell(table);
                grants.push(format!(
                    "GRANT {missing} ON {database}.{table} TO {user}@{host};"
                ));
            }
        }
        Ok(grants)
    }

    async fn later_schema(&self) -> Result<Option<String>, Error> {
        Ok(None)
    }
}

impl MySql {
    async fn may(&self, privilege: &str, table: &str, column: &str) -> Result<bool, Error> {
        let statement = match privilege {
            "SELECT" => format!("SELECT * FROM {table}"),
            "INSERT" => format!("INSERT INTO {table} ({column}) VALUES (0)"),
            "UPDATE" => format!("UPDATE {table} SET {column} = 0 WHERE false"),
            _ => format!("DELETE FROM {table} WHERE false"),
        };
        match self
            .attempt(Job::Write, &fill!(sql::mysql::TRY, statement))
            .await
        {
            Ok(_) => Ok(true),
            // An additive migration may be lacking.
            Err(refusal) if refusal.number == NO_SUCH_TABLE => Ok(true),
            Err(refusal)
                if matches!(refusal.number, TABLE_ACCESS_DENIED | COLUMN_ACCESS_DENIED) =>
            {
                Ok(false)
            }
            Err(refusal) => Err(refusal.error),
        }
    }
}

pub(super) fn check_flushing(is_off: bool) -> Result<(), Error> {
    check(
        !is_off,
        "the server's `innodb_flush_log_at_trx_commit`",
        "is 0, so a crash would undo transactions whose events are delivered: set it to 1",
    )
}

pub(super) fn name(text: &str) -> String {
    identifier(text, '`')
}
