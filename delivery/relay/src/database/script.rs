//! What the databases share in writing and running a script.

use std::fmt::{Display, Write};
use std::time::Duration;

use outbox_runtime::__private::{EVENT_COLUMNS, PerDialect};
use outbox_runtime::Dialect;

use crate::error::Error;
use crate::record::{Record, last};

/// A statement with its placeholders filled.
macro_rules! fill {
    (@ $name:ident) => { $name };
    (@ $name:ident $value:expr) => { $value };
    ($statement:expr, $($name:ident $(= $value:expr)?),+ $(,)?) => {{
        let values = [$((stringify!($name), $crate::database::script::fill!(@ $name $($value)?).to_string())),+];
        $crate::database::script::substitute($statement, &values)
    }};
}
pub(super) use fill;

/// What a script does, which decides its lock, its plan and its patience.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Job {
    /// Reads a few rows by their keys.
    Read,
    /// Changes a few rows by their keys.
    Write,
    /// Reads along an index, perhaps for a long way.
    Walk,
    /// Reads whole tables.
    Survey,
    /// Changes any number of rows.
    Bulk,
}

impl Job {
    pub fn timeout(self) -> Duration {
        Duration::from_secs(match self {
            Self::Read | Self::Write => 10,
            Self::Survey => 120,
            Self::Walk | Self::Bulk => 600,
        })
    }

    pub async fn in_time<T>(
        self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let late = |_| {
            Error::database(format_args!(
                "no answer within {} seconds",
                self.timeout().as_secs()
            ))
        };
        tokio::time::timeout(self.timeout(), work)
            .await
            .map_err(late)?
    }
}

pub(super) trait Runner: Sync {
    const DIALECT: Dialect;
    /// Whether the event store's tables are there.
    const HAS_STORE: bool = true;

    /// This database's text of a statement.
    fn sql(statement: PerDialect<&'static str>) -> &'static str {
        statement.choose(Self::DIALECT)
    }

    /// An expression for any text without NUL.
    fn text(value: &str) -> String;

    /// An expression that [`Record::time`] reads.
    fn time(column: &str) -> String;

    /// The event's columns, in the form that a message is read from.
    fn event_columns() -> String {
        EVENT_COLUMNS.replace("occurred_at", &Self::time("occurred_at"))
    }

    /// Runs a script as one transaction, and gives the rows of all its statements.
    fn run(
        &self,
        job: Job,
        script: &str,
    ) -> impl Future<Output = Result<Vec<Record>, Error>> + Send;

    /// The last row.
    fn one(&self, job: Job, script: &str) -> impl Future<Output = Result<Record, Error>> + Send {
        async move { last(&mut self.run(job, script).await?) }
    }

    /// Whether it gives a row.
    fn any(&self, job: Job, script: &str) -> impl Future<Output = Result<bool, Error>> + Send {
        async move { Ok(!self.run(job, script).await?.is_empty()) }
    }

    fn all<T>(
        &self,
        job: Job,
        script: &str,
        read: fn(&Record) -> Result<T, Error>,
    ) -> impl Future<Output = Result<Vec<T>, Error>> + Send {
        async move { self.run(job, script).await?.iter().map(read).collect() }
    }
}

/// Puts each value in the place of `{name}`. What it has put in is not searched again.
pub(super) fn substitute(statement: &str, values: &[(&str, String)]) -> String {
    let mut pieces = statement.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let filled = piece.split_once('}').and_then(|(placeholder, rest)| {
            let (_, value) = values.iter().find(|(name, _)| *name == placeholder)?;
            Some([value.as_str(), rest])
        });
        text.extend(filled.unwrap_or(["{", piece]));
    }
    text
}

/// The items with commas between them.
pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        let _ = write!(text, "{item},");
    }
    text.pop();
    text
}

/// The ids in quotes. The list is never empty.
pub(super) fn quoted(ids: impl IntoIterator<Item = impl Display>) -> String {
    list(
        ids.into_iter()
            .map(|id| format!("'{id}'"))
            .chain(["''".to_owned()]),
    )
}

/// A name between quotes of this kind.
pub(super) fn identifier(name: &str, quote: char) -> String {
    format!(
        "{quote}{}{quote}",
        name.replace(quote, &format!("{quote}{quote}"))
    )
}
