//! `outbox migrate`.

use std::io::{self, Write};

use outbox_relay::Outbox;
use outbox_runtime::Dialect;

use crate::database::Database;
use crate::failure::Failure;
use crate::output::plain;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the SQL and connect to nothing. It is for PostgreSQL, unless the database's URL is MySQL's or SQLite's
    #[arg(long)]
    print: bool,
    /// Print only what a database at this version lacks
    #[arg(long, requires = "print", value_name = "VERSION", default_value_t = 0)]
    from: u32,
}

pub async fn run(database: &Database, arguments: &Arguments) -> Result<(), Failure> {
    let sqlite = database
        .database_url
        .as_deref()
        .filter(|url| url.starts_with("sqlite:"));
    if arguments.print {
        let dialect = dialect(database.database_url.as_deref().unwrap_or_default())?;
        let migrations = dialect.migrations();
        // MySQL commits each CREATE by itself, so a transaction would promise what it cannot keep.
        let (begin, commit) = match dialect {
            Dialect::MySql => ("", ""),
            _ => ("BEGIN;\n", "COMMIT;"),
        };
        let Some(lacking) = migrations.get(arguments.from as usize..) else {
            return Err(Failure::Usage(format!(
                "this build knows versions up to {}: upgrade it",
                migrations.len()
            )));
        };
        for migration in lacking {
            writeln!(
                io::stdout(),
                "-- {}\n{begin}{}{commit}",
                migration.file_name(),
                migration.sql()
            )?;
        }
        return Ok(());
    }
    let outbox = match sqlite.filter(|url| !url.contains("mode=")) {
        // Only this command creates a missing file.
        Some(url) => {
            Outbox::connect(&format!(
                "{url}{}mode=rwc",
                if url.contains('?') { '&' } else { '?' }
            ))
            .await?
        }
        None => database.connect().await?,
    };
    let left = outbox.upgrade().await?;
    for migration in &left {
        writeln!(
            io::stderr(),
            "warning: {} is not applied, because this connection may not change the tables; run `outbox migrate` as \
             their owner before you use what it adds",
            migration.file_name()
        )?;
    }
    if let Some(schema) = outbox.later_schema().await? {
        writeln!(
            io::stderr(),
            "warning: events go to the outbox in schema \"{}\", which is not the first on the search path; to give the \
             first an outbox of its own, migrate once with it alone on the path",
            plain(&schema)
        )?;
    }
    let version = outbox.dialect().migrations().len() - left.len();
    Ok(writeln!(
        io::stdout(),
        "The outbox's tables are at version {version}."
    )?)
}

/// It connects to nothing, so another tool's spelling of a URL will do, and so will no URL.
fn dialect(url: &str) -> Result<Dialect, Failure> {
    match url.split_once("://") {
        _ if url.starts_with("sqlite:") => Ok(Dialect::Sqlite),
        Some((scheme, _)) if scheme.contains("mysql") || scheme.contains("mariadb") => Ok(Dialect::MySql),
        Some((scheme, _)) if !scheme.contains("postgres") => Err(Failure::Usage(
            "the database URL names no database of this build: write `postgres://…`, `mysql://…` or `sqlite:…`"
                .to_owned(),
        )),
        _ => Ok(Dialect::Postgres),
    }
}

#[test]
fn another_database_is_not_taken_for_postgresql() {
    let dialects = [
        "",
        "jdbc:postgresql://a/b",
        "sqlite://a",
        "mysql://a/b",
        "mssql://a/b",
    ]
    .map(|url| dialect(url).ok());
    assert_eq!(
        dialects,
        [
            Some(Dialect::Postgres),
            Some(Dialect::Postgres),
            Some(Dialect::Sqlite),
            Some(Dialect::MySql),
            None
        ]
    );
}
