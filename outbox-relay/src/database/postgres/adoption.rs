//! Adopting a table, in one transaction. Writers wait for it, and then find ours under the old name.

use async_trait::async_trait;
use outbox_runtime::Dialect;

use super::connection::Postgres;
use crate::database::adoption::{
    Adoption, Column, Kind, OLD_TABLE, Plan, Source, migrations, unfit,
};
use crate::database::script::{Job, Runner, sql};
use crate::error::Error;

#[async_trait]
impl Adoption for Postgres {
    async fn old_columns(&self) -> Result<Vec<Column>, Error> {
        self.all(Job::Survey, sql!("old_columns"), |row| {
            Ok(Column::read(row, '"'))
        })
        .await
    }

    async fn adoption(&self, plan: &Plan) -> Result<String, Error> {
        for (ours, source) in &plan.sources {
            let wanted = match *ours {
                "id" => (Kind::Uuid, "uuid"),
                "payload" | "headers" => (Kind::Json, "jsonb"),
                _ => continue,
            };
            if let Source::Column(column) = source
                && column.name == *ours
                && column.kind != wanted.0
            {
                return Err(unfit(format!(
                    "its `{ours}` is {}, which its writers could not insert into ours; change it and them to {}, or use `--beside`",
                    column.declared_type, wanted.1
                )));
            }
        }
        let extra = plan.extra.iter();
        let extra =
            extra.map(|column| format!(", ADD COLUMN {} {}", column.quoted, column.declared_type));
        let filled = plan.filled(convert).into_iter();
        let filled = filled.map(|(ours, value)| format!("    NEW.{ours} := {value};"));
        let order = [&plan.order, sql!("order_of_writing").trim_end()].join(", ");
        Ok(sql!(
            "adopt",
            OLD_TABLE,
            migrations = migrations(Dialect::Postgres),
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
