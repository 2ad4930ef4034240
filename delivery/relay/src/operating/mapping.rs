//! Maps an old table's columns to ours. Whatever it cannot account for is a refusal, since it may decide which rows are
//! sent, or when. This module has no I/O.

use outbox_broker::error::printable;

use crate::database::adoption::{Column, Feature, Kind, Plan, Source, unfit};
use crate::error::{Error, check};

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
const NUMBERS: [&str; 4] = ["seq", "sequence", "position", "id"];
/// As a boolean, or with `_at` as a time, each says that a row is delivered.
const MARKS: [&str; 5] = ["published", "processed", "sent", "dispatched", "delivered"];
/// Debezium's layout has it, and its writers fill it in by themselves.
const TRACING: &str = "tracingspancontext";

/// What an operator says of the old table. The rest is found by the usual names.
#[derive(Default)]
pub struct MoveIn {
    /// Each of our columns, with one of theirs or a literal in SQL.
    pub columns: Vec<(String, String)>,
    /// A condition in SQL.
    pub pending: Option<String>,
    /// In SQL.
    pub order_by: Option<String>,
    /// The old columns that have no bearing on what is sent, or when.
    pub ignored: Vec<String>,
}

pub(super) fn plan(columns: &[Column], given: &MoveIn) -> Result<Plan, Error> {
    let named = |name: &str| named(columns, name);
    let usable = |name: &&str| named(name).filter(|column| !given.ignores(column));
    if let Some(name) = given.ignored.iter().find(|name| named(name).is_none()) {
        return Err(unfit(format!(
            "it has no column `{}` to ignore",
            printable(name)
        )));
    }
    let sources = sources(columns, given)?;
    let internal = || INTERNAL.into_iter().chain(RESERVED.split_whitespace());
    if let Some(column) = internal().filter_map(named).find(|one| !one.has_default) {
        return Err(taken(column));
    }
    let is_ours = |column: &&Column| {
        let mut ours = NAMES.iter().map(|(name, _)| *name).chain(internal());
        ours.any(|name| column.name.eq_ignore_ascii_case(name))
    };
    let counter = NUMBERS
        .iter()
        .filter_map(usable)
        .find(|one| one.kind == Kind::Integer && one.has_default);
    let order = counter
        .or(NAMES[6].1.iter().find_map(usable))
        .map(|column| column.quoted.clone());
    let mark = || {
        columns
            .iter()
            .filter(|column| !given.ignores(column))
            .find_map(pending_by)
    };
    let plan = Plan {
        sources,
        extra: columns
            .iter()
            .filter(|one| !is_ours(one))
            .cloned()
            .collect(),
        pending: given
            .pending
            .clone()
            .or_else(mark)
            .unwrap_or_else(|| "true".to_owned()),
        has_ties: given.order_by.is_none() && counter.is_none(),
        order: given.order_by.clone().or(order).unwrap_or_default(),
        counter: counter.map(|column| column.name.clone()),
    };
    match columns
        .iter()
        .find(|column| !given.ignores(column) && !is_accounted_for(column, &plan))
    {
        Some(column) => Err(unfit(format!(
            "its `{0}` may tell which rows are delivered, or when; name it in `--column`, `--order-by` or `--pending`, as in \
             `--pending \"{0} IS NULL\"`, or give `--ignore {0}` if it does neither; a table that delays rows needs `--beside`",
            printable(&column.name)
        ))),
        None => Ok(plan),
    }
}

/// Refuses what the old table's users may rely on, and ours would lack.
pub(super) fn check_features(plan: &Plan, features: &[Feature]) -> Result<(), Error> {
    let name = |ours| plan.column(ours).map(|column| &column.name);
    for feature in features {
        if let Some(column) = &feature.zoneless_column {
            if Some(column) == name("occurred_at") {
                return Err(unfit(format!(
                    "its `{0}` has no time zone, and the server's is not UTC; with `--ignore {0}`, events get the time of their insert",
                    printable(column)
                )));
            }
        // Consumers drop an id that comes twice.
        } else if !feature
            .unique_column
            .as_ref()
            .is_some_and(|column| [name("id"), plan.counter.as_ref()].contains(&Some(column)))
        {
            return Err(unfit(format!(
                "it has {}, which ours would not keep; remove that, or use `--beside`",
                printable(&feature.description)
            )));
        }
    }
    Ok(())
}

impl MoveIn {
    fn ignores(&self, column: &Column) -> bool {
        self.ignored
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&column.name))
    }
}

fn named<'a>(columns: &'a [Column], name: &str) -> Option<&'a Column> {
    columns
        .iter()
        .find(|one| one.name.eq_ignore_ascii_case(name))
}

fn sources(columns: &[Column], given: &MoveIn) -> Result<Vec<(&'static str, Source)>, Error> {
    let named = |name: &str| named(columns, name);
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
            None if ours == "version" && named(ours).is_some() => {
                return Err(unfit(
                    "its `version` may be the aggregate's; give `--column version=version` if it is the event's, and rename it otherwise",
                ));
            }
            None => usual
                .iter()
                .filter_map(|name| named(name).filter(|column| !given.ignores(column)))
                .find(fits)
                .cloned()
                .map(Source::Column),
        };
        check_source(ours, source.as_ref(), named(ours))?;
        sources.extend(source.map(|source| (ours, source)));
    }
    Ok(sources)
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

/// The condition on pending rows, if the column is one of the usual marks.
fn pending_by(column: &Column) -> Option<String> {
    let name = column.name.to_lowercase();
    match name.strip_suffix("_at") {
        Some(word) if MARKS.contains(&word) && column.is_nullable && !column.has_default => {
            Some(format!("{} IS NULL", column.quoted))
        }
        None if MARKS.contains(&&*name) && column.kind == Kind::Boolean => {
            Some(format!("{} IS NOT TRUE", column.quoted))
        }
        _ => None,
    }
}

fn is_accounted_for(column: &Column, plan: &Plan) -> bool {
    let name = column.name.to_lowercase();
    let words = |sql: &str| -> Vec<String> {
        let words = sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .chain([String::new()])
            .collect()
    };
    // A time that is compared with the clock delays its row, and ours would send the next such row at once.
    let is_time = column.kind == Kind::Time || name.ends_with("_at");
    let pending = words(&plan.pending);
    let mut uses = pending.windows(2).filter(|pair| pair[0] == name).peekable();
    if uses.peek().is_some() && uses.all(|pair| !is_time || pair[1] == "is") {
        return true;
    }
    let is_source = NAMES
        .iter()
        .filter_map(|(ours, _)| plan.column(ours))
        .any(|source| source.name == column.name);
    is_source
        || name == TRACING
        || plan.counter.as_ref() == Some(&column.name)
        || words(&plan.order).contains(&name)
}
