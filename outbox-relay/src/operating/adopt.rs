//! Moving in from a table named `outbox` that is Debezium's or home-made.

use std::fmt::Write;

use outbox_broker::error::printable;

use crate::database::adoption::{Column, Kind, OLD_TABLE, Plan, Source, beside, unfit};
use crate::error::{Error, check};
use crate::outbox::Outbox;

/// Our columns, with the usual names of each.
const NAMES: [(&str, &[&str]); 8] = [
    ("id", &["id", "event_id", "message_id", "uuid"]),
    (
        "aggregatetype",
        &["aggregatetype", "aggregate_type", "aggregate", "topic"],
    ),
    (
        "aggregateid",
        &[
            "aggregateid",
            "aggregate_id",
            "partition_key",
            "message_key",
            "key",
        ],
    ),
    (
        "type",
        &[
            "type",
            "event_type",
            "eventtype",
            "message_type",
            "event_name",
        ],
    ),
    ("version", &["version", "event_version", "schema_version"]),
    ("payload", &["payload", "body", "data", "event_data"]),
    (
        "occurred_at",
        &["occurred_at", "created_at", "timestamp", "occurred_on"],
    ),
    ("headers", &["headers"]),
];
const REQUIRED: [&str; 4] = ["aggregatetype", "aggregateid", "type", "payload"];
const INTERNAL: [&str; 4] = ["enqueued_at", "is_checked", "key_partition", "seq"];
/// The relay's statements use these names beside the outbox's columns.
const RESERVED: &str = "ahead before blocks_key bytes due_id earlier head held_back is_parked lane parked_at partition \
                        place position reason since size";
/// A row with one of these may be meant for later.
const DELAYS: [&str; 8] = [
    "available_at",
    "deliver_after",
    "deliver_at",
    "due_at",
    "not_before",
    "run_at",
    "scheduled_at",
    "send_at",
];
const NUMBERS: [&str; 4] = ["seq", "sequence", "position", "id"];
/// A column with one of these in its name may tell which rows are delivered.
const MARKS: [&str; 9] = [
    "publish", "process", "sent", "dispatch", "deliver", "relayed", "done", "status", "state",
];

/// What an operator says of the old table. The rest is found by the usual names.
#[derive(Default)]
pub struct MoveIn {
    /// Each of our columns, with one of theirs or a literal in SQL.
    pub columns: Vec<(String, String)>,
    /// A condition in SQL.
    pub pending: Option<String>,
    /// In SQL.
    pub order_by: Option<String>,
}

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
        Ok(Some(Installation {
            script: self.database.adoption(&plan).await?,
            summary: summary(&plan),
        }))
    }

    /// `None` if the tables are installed.
    #[doc(hidden)]
    pub async fn plan_beside(&self) -> Result<Option<Installation>, Error> {
        Ok((self.database.version().await? == 0).then(|| Installation {
            script: beside(self.dialect()),
            summary: "The outbox is named outbox_main: call `outbox_runtime::use_table_beside()` in each writer.\n"
                .to_owned(),
        }))
    }

    #[doc(hidden)]
    pub async fn install(&self, installation: &Installation) -> Result<(), Error> {
        let outcome = self.database.install(&installation.script).await;
        outcome.map_err(|error| {
            Error::setting(
                "the tables were not installed:",
                format!(
                    "{error}; correct the row or the name that it is about, or end long transactions, and run this again"
                ),
            )
        })
    }
}

fn plan(columns: &[Column], given: &MoveIn) -> Result<Plan, Error> {
    let named = |name: &str| {
        columns
            .iter()
            .find(|one| one.name.eq_ignore_ascii_case(name))
    };
    for (ours, _) in &given.columns {
        let names = NAMES.map(|(name, _)| name);
        check(
            names.contains(&&**ours),
            "`--column`",
            &format!("takes one of {}", names.join(", ")),
        )?;
    }
    let mut sources = Vec::new();
    for (ours, usual) in NAMES {
        let fits = |column: &&Column| match ours {
            "id" => matches!(column.kind, Kind::Uuid | Kind::Text),
            "occurred_at" => matches!(column.kind, Kind::Time | Kind::Text),
            _ => true,
        };
        let source = match given.columns.iter().rfind(|(name, _)| name == ours) {
            Some((_, text)) if text.starts_with('\'') || text.parse::<u32>().is_ok() => {
                Some(Source::Literal(text.clone()))
            }
            Some((_, text)) => match named(text) {
                Some(column) => Some(Source::Column(column.clone())),
                None => {
                    return Err(unfit(format!(
                        "it has no column `{}`; a literal needs single quotes",
                        printable(text)
                    )));
                }
            },
            None => usual
                .iter()
                .filter_map(|name| named(name))
                .find(fits)
                .cloned()
                .map(Source::Column),
        };
        check_source(ours, source.as_ref(), named(ours))?;
        sources.extend(source.map(|source| (ours, source)));
    }
    if let Some(column) = DELAYS.iter().find_map(|name| named(name)) {
        return Err(unfit(format!(
            "its `{}` may delay rows, which would be delivered at once; use `--beside`, or rename it if it does not",
            column.name
        )));
    }
    let internal = || INTERNAL.into_iter().chain(RESERVED.split_whitespace());
    if let Some(column) = internal().filter_map(named).find(|one| !one.has_default) {
        return Err(taken(column));
    }
    let is_ours = |column: &&Column| {
        let mut ours = NAMES.iter().map(|(name, _)| *name).chain(internal());
        ours.any(|name| column.name.eq_ignore_ascii_case(name))
    };
    let number = NUMBERS
        .iter()
        .filter_map(|name| named(name))
        .find(|one| one.kind == Kind::Integer && one.has_default);
    let time = NAMES[6].1.iter().find_map(|name| named(name));
    let order = number.or(time).map(|column| column.quoted.clone());
    Ok(Plan {
        sources,
        extra: columns
            .iter()
            .filter(|one| !is_ours(one))
            .cloned()
            .collect(),
        pending: given.pending.clone().map_or_else(|| pending(columns), Ok)?,
        has_ties: given.order_by.is_none() && number.is_none(),
        order: given.order_by.clone().or(order).unwrap_or_default(),
    })
}

/// `namesake` is the old column that has our name. Old inserts that give it will give ours.
fn check_source(
    ours: &str,
    source: Option<&Source>,
    namesake: Option<&Column>,
) -> Result<(), Error> {
    let column = match source {
        Some(Source::Column(column)) => Some(column),
        None if REQUIRED.contains(&ours) => {
            return Err(unfit(format!(
                "no column is known to be the event's `{ours}`; give `--column {ours}=COLUMN`, or a literal in single quotes"
            )));
        }
        _ => None,
    };
    match (namesake, column) {
        (Some(namesake), Some(column))
            if namesake.name == column.name && !REQUIRED.contains(&ours) =>
        {
            Ok(())
        }
        (Some(namesake), _) if ours == "id" && namesake.has_default => Ok(()),
        (Some(namesake), _) if column.is_none_or(|column| column.name != namesake.name) => {
            Err(taken(namesake))
        }
        (_, Some(column))
            if column.has_default && (REQUIRED.contains(&ours) || ours == "version") =>
        {
            Err(unfit(format!(
                "its writers may rely on the default of `{}`; have them give the value and drop the default, or use `--beside`",
                printable(&column.name)
            )))
        }
        _ => Ok(()),
    }
}

fn taken(column: &Column) -> Error {
    unfit(format!(
        "its `{}`, of type {}, means something else in ours; rename it, or use `--beside`",
        column.name, column.declared_type
    ))
}

/// A wrong guess would lose events, so only one plain mark is understood.
fn pending(columns: &[Column]) -> Result<String, Error> {
    let is_mark = |column: &&Column| {
        MARKS
            .iter()
            .any(|word| column.name.to_lowercase().contains(word))
    };
    let marks: Vec<_> = columns.iter().filter(is_mark).collect();
    let is_past = |column: &Column, end: &str| {
        let words = ["published", "processed", "sent", "dispatched", "delivered"];
        column
            .name
            .to_lowercase()
            .strip_suffix(end)
            .is_some_and(|name| words.contains(&name))
    };
    match marks[..] {
        [] => Ok("true".to_owned()),
        [mark] if is_past(mark, "_at") && !mark.has_default => {
            Ok(format!("{} IS NULL", mark.quoted))
        }
        [mark] if is_past(mark, "") && mark.kind == Kind::Boolean => {
            Ok(format!("{} IS NOT TRUE", mark.quoted))
        }
        _ => Err(unfit(format!(
            "`{}` may tell which rows are delivered; say which are not, as in `--pending \"status = 'new'\"`, or `--pending true`",
            printable(&marks[0].name)
        ))),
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
