//! Adopting a table, in one transaction.

use async_trait::async_trait;
use outbox_runtime::Dialect;

use super::connection::Sqlite;
use crate::database::adoption::{Adoption, Column, Kind, OLD_TABLE, Plan, Source, migrations};
use crate::database::script::{Job, Runner, list, sql};
use crate::error::Error;

#[async_trait]
impl Adoption for Sqlite {
    async fn old_columns(&self) -> Result<Vec<Column>, Error> {
        self.all(Job::Read, sql!("old_columns"), |row| {
            Ok(Column::read(row, '"'))
        })
        .await
    }

    async fn adoption(&self, plan: &Plan) -> Result<String, Error> {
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
        Ok(sql!(
            "adopt",
            OLD_TABLE,
            migrations = migrations(Dialect::Sqlite).replacen(version, &with_default, 1),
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
