//! Adopting a table, in one transaction.

use async_trait::async_trait;
use outbox_runtime::__private::{UTF_16, names_query};
use outbox_runtime::{Dialect, MigrateError};

use super::connection::Sqlite;
use crate::database::adoption::{Adoption, Column, Feature, Kind, OLD_TABLE, Plan, Source};
use crate::database::script::{Job, Runner, fill, list};
use crate::database::sql;
use crate::error::Error;

#[async_trait]
impl Adoption for Sqlite {
    async fn old_columns(&self) -> Result<Vec<Column>, Error> {
        self.all(Job::Read, sql::sqlite::OLD_COLUMNS, |row| {
            Ok(Column::read(row, '"'))
        })
        .await
    }

    async fn old_features(&self) -> Result<Vec<Feature>, Error> {
        self.all(Job::Survey, sql::sqlite::OLD_FEATURES, Feature::read)
            .await
    }

    async fn taken_names(&self) -> Result<Vec<String>, Error> {
        if self
            .any(Job::Read, "SELECT 1 WHERE length(CAST('a' AS blob)) > 1")
            .await?
        {
            return Err(MigrateError::Unfit(UTF_16).into());
        }
        self.all(Job::Read, names_query(Dialect::Sqlite), |row| row.parse(0))
            .await
    }

    async fn adoption(&self, plan: &Plan, migrations: &str) -> Result<String, Error> {
        // A column cannot be given a default later.
        let version = "version       INTEGER NOT NULL";
        let with_default = format!("{version} DEFAULT {}", plan.version());
        let extra = plan.extra.iter();
        let extra =
            extra.map(|column| format!("ALTER TABLE outbox ADD COLUMN {} ANY;", column.quoted));
        let (columns, values): (Vec<_>, Vec<_>) = plan.filled(convert).into_iter().unzip();
        let unmapped = ["id", "version", "occurred_at", "headers"].into_iter();
        let unmapped: Vec<_> = unmapped.filter(|ours| !columns.contains(ours)).collect();
        let renamed = plan
            .sources
            .iter()
            .filter_map(|(ours, source)| match source {
                Source::Column(column) if !column.name.eq_ignore_ascii_case(ours) => {
                    Some(format!(" OR NEW.{} IS NOT NULL", column.quoted))
                }
                _ => None,
            });
        let order = [&plan.order, "rowid"].join(", ");
        Ok(fill!(
            sql::sqlite::ADOPT,
            OLD_TABLE,
            migrations = migrations.replacen(version, &with_default, 1),
            extra = extra.collect::<Vec<_>>().join("\n"),
            gives_old_names = renamed.collect::<String>(),
            filled_columns = list(columns.iter().chain(&unmapped)),
            filled = list(
                values
                    .into_iter()
                    .chain(unmapped.iter().map(|ours| format!("NEW.{ours}")))
            ),
            columns = plan.columns(),
            values = plan.copied(convert),
            pending = plan.pending,
            order = order.trim_start_matches(", "),
        ))
    }

    async fn install(&self, script: &str) -> Result<(), Error> {
        self.run(Job::Bulk, script).await.map(drop)
    }
}

fn convert(ours: &str, _: Kind, value: &str) -> String {
    match ours {
        "version" => value.to_owned(),
        "occurred_at" => format!("strftime('%Y-%m-%dT%H:%M:%fZ', {value}, 'auto')"),
        _ => format!("CAST({value} AS text)"),
    }
}
