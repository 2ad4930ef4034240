//! Adopting a table. No transaction holds DDL, so ours is made under another name and then swapped in.
//!
//! New events get high numbers from then on, and the old ones are copied below them. The history comes last, so no relay
//! starts before that, and an adoption that was cut short goes on from the swap when it is run again.

use async_trait::async_trait;
use outbox_runtime::__private::{BESIDE, names_query, spell_beside};
use outbox_runtime::Dialect;

use super::connection::MySql;
use crate::database::adoption::{Adoption, Column, Feature, Kind, OLD_TABLE, Plan, Source, unfit};
use crate::database::script::{Job, Runner, fill, list};
use crate::database::sql;
use crate::error::Error;

const FIRST_NEW: u64 = 1 << 32;

#[async_trait]
impl Adoption for MySql {
    async fn old_columns(&self) -> Result<Vec<Column>, Error> {
        let script = fill!(sql::mysql::OLD_COLUMNS, table = self.old_table().await?);
        self.all(Job::Read, &script, |row| Ok(Column::read(row, '`')))
            .await
    }

    async fn old_features(&self) -> Result<Vec<Feature>, Error> {
        let script = fill!(sql::mysql::OLD_FEATURES, table = self.old_table().await?);
        self.all(Job::Survey, &script, Feature::read).await
    }

    async fn taken_names(&self) -> Result<Vec<String>, Error> {
        let names: Vec<String> = self
            .all(Job::Read, names_query(Dialect::MySql), |row| row.parse(0))
            .await?;
        // The history is made first, so the tables beside it are from an installation that was cut short.
        let is_resumed = names.iter().any(|name| name == "outbox_migrations");
        Ok(if is_resumed { Vec::new() } else { names })
    }

    async fn adoption(&self, plan: &Plan, migrations: &str) -> Result<String, Error> {
        let old = self.old_table().await?;
        if let Some(time) = plan.column("occurred_at")
            && time.name.eq_ignore_ascii_case("occurred_at")
            && time.declared_type.starts_with("timestamp")
        {
            return Err(unfit(
                "its writers give `occurred_at` in their session's zone, and ours is in UTC; rename it, or use `--beside`",
            ));
        }
        if plan.has_ties && old != OLD_TABLE {
            let lane = plan
                .sources
                .iter()
                .filter_map(|(ours, source)| match source {
                    Source::Column(column) if ours.starts_with("aggregate") => Some(&column.quoted),
                    _ => None,
                });
            let script = fill!(
                sql::mysql::HAS_KEY_TWICE,
                old,
                pending = plan.pending,
                lane = list(lane.chain(Some(&plan.order).filter(|order| !order.is_empty())))
            );
            if self.any(Job::Survey, &script).await? {
                return Err(unfit(
                    "several pending rows have one key, and no column tells their order; give one with `--order-by`, or add \
                     `seq bigint AUTO_INCREMENT UNIQUE` and let the old relay deliver the rows from before that",
                ));
            }
        }
        let copy = |into: &str, from: &str| {
            let order = if plan.order.is_empty() {
                "NULL"
            } else {
                &plan.order
            };
            let (columns, values) = (plan.columns(), plan.copied(convert));
            fill!(
                sql::mysql::ADOPT_ROWS,
                into,
                from,
                FIRST_NEW,
                columns,
                values,
                order,
                pending = plan.pending
            )
        };
        let mut script = String::new();
        if old != OLD_TABLE {
            if self
                .any(Job::Read, &fill!(sql::mysql::IS_NAME_TAKEN, BESIDE))
                .await?
            {
                return Err(unfit(format!(
                    "a table named {BESIDE} is in the way; rename it"
                )));
            }
            let mut statements = migrations.split_inclusive(";\n");
            let create = statements.find(|statement| statement.contains("EXISTS outbox ("));
            let extra = plan.extra.iter();
            let extra = extra.map(|column| {
                format!(
                    ", ADD COLUMN {} {} NULL",
                    column.quoted, column.declared_type
                )
            });
            let filled = plan.filled(convert).into_iter();
            let filled = list(filled.map(|(ours, value)| format!("NEW.{ours} = {value}")));
            let filled = filled.replace("CURRENT_TIMESTAMP", "utc_timestamp(6)");
            script = fill!(
                sql::mysql::ADOPT,
                BESIDE,
                OLD_TABLE,
                FIRST_NEW,
                create = spell_beside(create.unwrap_or_default()),
                version = plan.version(),
                extra = extra.collect::<String>(),
                filled,
                trial = copy(BESIDE, old),
            );
        }
        Ok(script + &copy("outbox", OLD_TABLE) + migrations)
    }

    async fn install(&self, script: &str) -> Result<(), Error> {
        let outcome = self.run(Job::Bulk, script).await.map(drop);
        if outcome.is_err() && script.contains(OLD_TABLE) {
            // If this fails too, the next run drops it.
            self.run(Job::Write, &fill!(sql::mysql::DROP_TRIAL, BESIDE))
                .await
                .ok();
        }
        outcome
    }
}

impl MySql {
    async fn old_table(&self) -> Result<&'static str, Error> {
        let is_swapped = self
            .any(Job::Read, &fill!(sql::mysql::IS_SWAPPED, OLD_TABLE))
            .await?;
        Ok(if is_swapped { OLD_TABLE } else { "outbox" })
    }
}

fn convert(ours: &str, kind: Kind, value: &str) -> String {
    match ours {
        "occurred_at" if kind == Kind::Time => {
            format!("convert_tz({value}, @@session.time_zone, '+00:00')")
        }
        "version" | "occurred_at" => value.to_owned(),
        _ => format!("convert({value} USING utf8mb4) COLLATE utf8mb4_bin"),
    }
}
