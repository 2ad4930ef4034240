//! Installing the outbox where a table of that name is somebody else's.

use async_trait::async_trait;
use outbox_runtime::__private::spell_beside;
use outbox_runtime::{Dialect, Migration};

use super::record::Record;
use super::script::list;
use crate::error::Error;

/// What the adopted table is called afterwards.
pub(crate) const OLD_TABLE: &str = "outbox_before";

#[async_trait]
pub(crate) trait Adoption {
    /// Of the table to adopt. Empty if there is none.
    async fn old_columns(&self) -> Result<Vec<Column>, Error>;

    /// The script, or why this database cannot follow the plan.
    async fn adoption(&self, plan: &Plan) -> Result<String, Error>;

    /// Runs a script of migrations.
    async fn install(&self, script: &str) -> Result<(), Error>;
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    /// The name as SQL takes it.
    pub quoted: String,
    pub declared_type: String,
    pub kind: Kind,
    /// An insert may leave it out, and does not get NULL.
    pub has_default: bool,
    pub is_nullable: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Boolean,
    Bytes,
    Integer,
    Json,
    Text,
    Time,
    Uuid,
    Other,
}

pub(crate) enum Source {
    Column(Column),
    /// In SQL.
    Literal(String),
}

pub(crate) struct Plan {
    /// Each of our columns that the old table has a value for.
    pub sources: Vec<(&'static str, Source)>,
    /// The old columns that ours lacks. It gets them, so that the old inserts go on working.
    pub extra: Vec<Column>,
    /// The condition on the rows that are still to be delivered.
    pub pending: String,
    /// Empty if no column tells.
    pub order: String,
    /// Whether two rows may be equal in that order.
    pub has_ties: bool,
}

impl Column {
    /// The row has the name, the type, whether it has a default and whether it may be NULL.
    pub(super) fn read(row: &Record, quote: char) -> Self {
        let (name, declared_type) = (row.text(0).into_owned(), row.text(1).into_owned());
        let kinds = [
            ("[]", Kind::Other),
            ("enum", Kind::Text),
            ("uuid", Kind::Uuid),
            ("json", Kind::Json),
            ("bool", Kind::Boolean),
            ("tinyint(1)", Kind::Boolean),
            ("interval", Kind::Other),
            ("int", Kind::Integer),
            ("timestamp", Kind::Time),
            ("datetime", Kind::Time),
            ("char", Kind::Text),
            ("text", Kind::Text),
            ("bytea", Kind::Bytes),
            ("blob", Kind::Bytes),
            ("binary", Kind::Bytes),
        ];
        let lower = declared_type.to_lowercase();
        let kind = kinds.into_iter().find(|(word, _)| lower.contains(word));
        Self {
            quoted: super::script::identifier(&name, quote),
            name,
            declared_type,
            kind: kind.map_or(Kind::Other, |(_, kind)| kind),
            has_default: row.flag(2),
            is_nullable: row.flag(3),
        }
    }
}

impl Plan {
    pub(super) fn columns(&self) -> String {
        list(self.sources.iter().map(|(ours, _)| ours))
    }

    /// The values for [`columns`](Self::columns) from a row of the old table. `convert` gives a value one of our types.
    pub(super) fn copied(&self, convert: fn(&str, Kind, &str) -> String) -> String {
        // With its own name, a value would hide the old column from `ORDER BY`.
        let value = |(ours, source): &(&str, Source)| {
            format!(
                "{} AS new_{ours}",
                with_fallback(ours, &source.value(ours, "", convert))
            )
        };
        list(self.sources.iter().map(value))
    }

    /// For a trigger on our table: each of our columns that an old insert may leave without its value, and that value.
    pub(super) fn filled(
        &self,
        convert: fn(&str, Kind, &str) -> String,
    ) -> Vec<(&'static str, String)> {
        let fill = |(ours, source): &(&'static str, Source)| {
            let value = source.value(ours, "NEW.", convert);
            let value = match source {
                Source::Column(column) if column.name.eq_ignore_ascii_case(ours) => {
                    format!("NEW.{ours}")
                }
                Source::Column(_) => format!("coalesce({value}, NEW.{ours})"),
                Source::Literal(_) if *ours == "version" => return None,
                Source::Literal(_) => format!("coalesce(NEW.{ours}, {value})"),
            };
            Some((*ours, with_fallback(ours, &value)))
        };
        self.sources.iter().filter_map(fill).collect()
    }

    /// Whether old inserts give our columns under our names, so that they need no trigger.
    pub(super) fn has_our_names(&self) -> bool {
        self.sources.iter().all(|(ours, source)| match source {
            Source::Column(column) => {
                let needs_fallback =
                    column.is_nullable && matches!(*ours, "payload" | "headers" | "version");
                column.name.eq_ignore_ascii_case(ours) && !needs_fallback || *ours == "occurred_at"
            }
            Source::Literal(_) => *ours == "version",
        })
    }

    /// The version of an insert that gives none.
    pub(super) fn version(&self) -> &str {
        let literal = self.sources.iter().find_map(|(ours, source)| match source {
            Source::Literal(version) if *ours == "version" => Some(version.as_str()),
            _ => None,
        });
        literal.unwrap_or("1")
    }
}

impl Source {
    fn value(&self, ours: &str, row: &str, convert: fn(&str, Kind, &str) -> String) -> String {
        match self {
            Self::Column(column) => convert(ours, column.kind, &format!("{row}{}", column.quoted)),
            Self::Literal(literal) => literal.clone(),
        }
    }
}

fn with_fallback(ours: &str, value: &str) -> String {
    match ours {
        "payload" => format!("coalesce({value}, 'null')"),
        "headers" => format!("coalesce({value}, '{{}}')"),
        "version" => format!("coalesce({value}, 1)"),
        "occurred_at" => format!("coalesce({value}, CURRENT_TIMESTAMP)"),
        _ => value.to_owned(),
    }
}

pub(super) fn migrations(dialect: Dialect) -> String {
    dialect.migrations().iter().map(Migration::sql).collect()
}

/// Installs the tables with the outbox under its other name, and marks the history with the version 0.
pub(crate) fn beside(dialect: Dialect) -> String {
    let first = "INTO outbox_migrations (version) VALUES (1)";
    spell_beside(&migrations(dialect)).replacen(first, &format!("{first}, (0)"), 1)
}

pub(crate) fn unfit(problem: impl Into<String>) -> Error {
    Error::setting("the table `outbox` cannot be adopted:", problem)
}
