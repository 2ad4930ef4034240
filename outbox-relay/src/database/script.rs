//! What the databases share in writing and running a script.

use std::fmt::{Display, Write};
use std::time::Duration;

use super::record::{Record, last};
use crate::error::Error;

/// The file `sql/NAME.sql` beside the caller, with its placeholders filled.
macro_rules! sql {
    ($file:literal) => {
        include_str!(concat!("sql/", $file, ".sql"))
    };
    ($file:literal, $($name:ident $(= $value:expr)?),+ $(,)?) => {
        format!($crate::database::script::sql!($file), $($name = $crate::database::script::sql!(@ $name $($value)?)),+)
    };
    (@ $name:ident) => { $name };
    (@ $name:ident $value:expr) => { $value };
}
pub(super) use sql;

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

pub(super) fn hex(value: &str) -> String {
    value.bytes().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
