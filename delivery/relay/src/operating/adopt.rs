//! Moving in from a table named `outbox` that is Debezium's or home-made.

use std::fmt::Write;

use outbox_broker::error::printable;
use outbox_runtime::__private::{installation, spell_beside};

use super::mapping::{MoveIn, check_features, plan};
use crate::database::adoption::{OLD_TABLE, Plan, Source};
use crate::error::Error;
use crate::outbox::Outbox;

/// A script that installs the tables.
pub struct Installation {
    /// What it does, a sentence to a line.
    pub summary: String,
    /// It is one transaction, except on MySQL.
    pub script: String,
}

impl Outbox {
    /// `None` if the tables are installed, or nothing is in their way.
    #[doc(hidden)]
    pub async fn plan_adoption(&self, given: &MoveIn) -> Result<Option<Installation>, Error> {
        let columns = self.database.old_columns().await?;
        if columns.is_empty()
            || self.database.version().await? > 0 && self.later_schema().await?.is_none()
        {
            return Ok(None);
        }
        let plan = plan(&columns, given)?;
        check_features(&plan, &self.database.old_features().await?)?;
        Ok(Some(Installation {
            script: self
                .database
                .adoption(&plan, &self.migrations().await?)
                .await?,
            summary: summary(&plan),
        }))
    }

    /// `None` if the tables are installed.
    #[doc(hidden)]
    pub async fn plan_beside(&self) -> Result<Option<Installation>, Error> {
        if self.database.version().await? > 0 {
            return Ok(None);
        }
        // The version 0 marks the history.
        let first = "INTO outbox_migrations (version) VALUES (1)";
        Ok(Some(Installation {
            script: spell_beside(&self.migrations().await?).replacen(first, &format!("{first}, (0)"), 1),
            summary: "The outbox is named outbox_main: call `outbox_runtime::use_table_beside()` in each writer.\n"
                .to_owned(),
        }))
    }

    #[doc(hidden)]
    pub async fn install(&self, installation: &Installation) -> Result<(), Error> {
        let outcome = self.database.install(&installation.script).await;
        // MySQL may forbid the last migration's triggers. The upgrade that follows says so.
        if outcome.is_err()
            && self.check_version().await.is_ok()
            && !self.database.lacks_destinations().await
        {
            return Ok(());
        }
        outcome.map_err(|error| {
            Error::setting(
                "the tables were not installed:",
                format!(
                    "{error}; correct the row or the name that it is about, or end long transactions, and run this again"
                ),
            )
        })
    }

    async fn migrations(&self) -> Result<String, Error> {
        Ok(installation(self.dialect(), &self.database.taken_names().await?)?.concat())
    }
}

fn summary(plan: &Plan) -> String {
    let mut text =
        format!("The old table is kept as {OLD_TABLE}, and its inserts go to the new one.\n");
    for (ours, source) in &plan.sources {
        let from = match source {
            Source::Column(column) => &column.quoted,
            Source::Literal(literal) => literal,
        };
        let _ = writeln!(text, "{ours} comes from {}.", printable(from));
    }
    let order = match plan.order.as_str() {
        "" => "as they were written, as far as the database still knows".to_owned(),
        order => format!("in the order of {}", printable(order)),
    };
    let _ = writeln!(
        text,
        "The rows where {} are delivered, {order}.",
        printable(&plan.pending)
    );
    text
}
