//! Adopting a table, in one transaction. Writers wait for it, and then find ours under the old name.

use async_trait::async_trait;
use outbox_runtime::__private::names_query;
use outbox_runtime::Dialect;

use super::connection::Postgres;
use crate::database::adoption::{Adoption, Column, Feature, Kind, OLD_TABLE, Plan, Source, unfit};
use crate::database::script::{Job, Runner, fill};
use crate::database::sql;
use crate::error::Error;

#[async_trait]
impl Adoption for Postgres {
    async fn old_columns(&self) -> Result<Vec<Column>, Error> {
        self.all(Job::Survey, sql::postgres::OLD_COLUMNS, |row| {
            Ok(Column::read(row, '"'))
        })
        .await
    }

    async fn old_features(&self) -> Result<Vec<Feature>, Error> {
        self.all(Job::Survey, sql::postgres::OLD_FEATURES, Feature::read)
            .await
    }

    async fn taken_names(&self) -> Result<Vec<String>, Error> {
        self.all(Job::Read, names_query(Dialect::Postgres), |row| {
            row.parse(0)
        })
        .await
    }

    async fn adoption(&self, plan: &Plan, migrations: &str) -> Result<String, Error> {
        for (ours, source) in &plan.sources {
            let column = match source {
                Source::Column(column) if column.name.eq_ignore_ascii_case(ours) => column,
                _ => continue,
            };
            // Drivers check what they bind against the column's type.
            let types: &[&str] = match *ours {
                "id" => &["uuid"],
                "payload" | "headers" => &["jsonb", "json"],
                "version" => &["integer"],
                "occurred_at" => &["timestamp with time zone"],
                _ => &["text", "character varying", "character"],
            };
            let plain: String = column
                .declared_type
                .chars()
                .filter(|c| !"(0123456789)".contains(*c))
                .collect();
            if column.name != *ours || !types.contains(&plain.as_str()) {
                return Err(unfit(format!(
                    "its {} is {}, which its writers could not insert into ours; change it and them to `{ours} {}`, or use `--beside`",
                    column.quoted, column.declared_type, types[0]
                )));
            }
        }
        let extra = plan.extra.iter();
        let extra =
            extra.map(|column| format!(", ADD COLUMN {} {}", column.quoted, column.declared_type));
        let filled = plan.filled(convert).into_iter();
        let filled = filled.map(|(ours, value)| format!("    NEW.{ours} := {value};"));
        let order = [&plan.order, sql::postgres::ORDER_OF_WRITING.trim_end()].join(", ");
        Ok(fill!(
            sql::postgres::ADOPT,
            OLD_TABLE,
            migrations,
            version = plan.version(),
            extra = extra.collect::<String>(),
            filled = filled.collect::<Vec<_>>().join("\n"),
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

fn convert(ours: &str, kind: Kind, value: &str) -> String {
    let text = match kind {
        Kind::Bytes => format!("convert_from({value}, 'UTF8')"),
        _ => format!("{value}::text"),
    };
    match ours {
        "id" => text + "::uuid",
        "version" => text + "::integer",
        "payload" => text + "::json",
        "headers" => text + "::jsonb",
        "occurred_at" => format!("{value}::timestamptz"),
        _ => text,
    }
}
