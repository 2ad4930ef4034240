//! Installing the outbox where a table of that name is somebody else's.

use async_trait::async_trait;

use super::script::list;
use crate::error::Error;
use crate::record::Record;

/// What the adopted table is called afterwards.
pub(crate) const OLD_TABLE: &str = "outbox_before";

#[async_trait]
pub(crate) trait Adoption {
    /// Of the table to adopt. Empty if there is none.
    async fn old_columns(&self) -> Result<Vec<Column>, Error>;

    /// What that table has besides its columns, and ours would lack.
    async fn old_features(&self) -> Result<Vec<Feature>, Error>;

    /// The names that start with `outbox` in the schema.
    async fn taken_names(&self) -> Result<Vec<String>, Error>;

    /// The script, which holds the migrations, or why this database cannot follow the plan.
    async fn adoption(&self, plan: &Plan, migrations: &str) -> Result<String, Error>;

    /// Runs a script of migrations.
    async fn install(&self, script: &str) -> Result<(), Error>;
}

/// An index, a trigger, a policy or the like.
pub(crate) struct Feature {
    pub description: String,
    /// For a unique index of one column, that column.
    pub unique_column: Option<String>,
    /// For a column of times without a zone, on a server whose zone is not UTC, that column.
    pub zoneless_column: Option<String>,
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
    /// The old column that numbers the rows by itself.
    pub counter: Option<String>,
}

impl Feature {
    pub(super) fn read(row: &Record) -> Result<Self, Error> {
        Ok(Self {
            description: row.parse(0)?,
            unique_column: row.optional(1),
            zoneless_column: row.optional(2),
        })
    }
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

    /// The old column that one of ours comes from.
    pub fn column(&self, ours: &str) -> Option<&Column> {
        self.sources.iter().find_map(|(name, source)| match source {
            Source::Column(column) if *name == ours => Some(column),
            _ => None,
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

pub(crate) fn unfit(problem: impl Into<String>) -> Error {
    Error::setting("the table `outbox` cannot be adopted:", problem)
}
