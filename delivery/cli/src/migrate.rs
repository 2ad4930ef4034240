//! `outbox migrate`.

use std::io::{self, Write};

use outbox_relay::{Installation, MoveIn, Outbox};
use outbox_runtime::__private::{REQUIRED_VERSION, spell_beside};
use outbox_runtime::Dialect;

use crate::database::{Database, for_each};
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
    /// Take over a table named `outbox`, with its pending rows and its writers. --print then connects, and shows the plan
    #[arg(long, conflicts_with_all = ["beside", "from"])]
    adopt: bool,
    /// Which old column is one of ours, as in aggregateid=order_id, or a literal, as in "aggregatetype='order'"
    #[arg(long, requires = "adopt", value_parser = pair, value_name = "OURS=THEIRS")]
    column: Vec<(String, String)>,
    /// Which old rows are still to be delivered, as in "status = 'new'"
    #[arg(long, requires = "adopt", value_name = "SQL")]
    pending: Option<String>,
    /// Their order
    #[arg(long, requires = "adopt", value_name = "SQL")]
    order_by: Option<String>,
    /// An old column that has no bearing on what is sent, or when
    #[arg(long, requires = "adopt", value_name = "COLUMN")]
    ignore: Vec<String>,
    /// Leave a table named `outbox` alone, and name ours outbox_main
    #[arg(long)]
    beside: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (ours, theirs) = text.split_once('=').ok_or("write OURS=THEIRS")?;
    Ok((ours.to_owned(), theirs.to_owned()))
}

pub async fn run(database: &Database, arguments: &Arguments) -> Result<(), Failure> {
    if arguments.print && !arguments.adopt && (!arguments.beside || arguments.from > 0) {
        return print(database, arguments);
    }
    let url = database.database_url.as_deref();
    let root = match url
        .filter(|url| url.starts_with("sqlite:") && !url.contains("mode=") && !arguments.print)
    {
        // Only this command creates a missing file.
        Some(url) => {
            let separator = if url.contains('?') { '&' } else { '?' };
            Outbox::connect(&format!("{url}{separator}mode=rwc")).await?
        }
        None => database.root().await?,
    };
    let Some(tenants) = database.tenants(&root, true).await? else {
        return migrate(&root, arguments).await;
    };
    for_each(tenants, async |schema, outbox| {
        writeln!(io::stdout(), "-- {}", plain(schema))?;
        migrate(&outbox, arguments).await
    })
    .await
}

fn print(database: &Database, arguments: &Arguments) -> Result<(), Failure> {
    let dialect = dialect(database.database_url.as_deref().unwrap_or_default())?;
    let migrations = dialect.migrations();
    let (begin, commit) = transaction(dialect);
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
            if arguments.beside {
                spell_beside(migration.sql())
            } else {
                migration.sql().to_owned()
            }
        )?;
    }
    Ok(())
}

/// MySQL commits each CREATE by itself, so a transaction would promise what it cannot keep.
fn transaction(dialect: Dialect) -> (&'static str, &'static str) {
    match dialect {
        Dialect::MySql => ("", ""),
        _ => ("BEGIN;\n", "COMMIT;"),
    }
}

async fn migrate(outbox: &Outbox, arguments: &Arguments) -> Result<(), Failure> {
    let installation = if arguments.adopt {
        let given = MoveIn {
            columns: arguments.column.clone(),
            pending: arguments.pending.clone(),
            order_by: arguments.order_by.clone(),
            ignored: arguments.ignore.clone(),
        };
        outbox.plan_adoption(&given).await?
    } else if arguments.beside {
        outbox.plan_beside().await?
    } else {
        None
    };
    match installation {
        Some(Installation { summary, script }) if arguments.print => {
            summary
                .lines()
                .try_for_each(|line| writeln!(io::stdout(), "-- {line}"))?;
            let (begin, commit) = transaction(outbox.dialect());
            return Ok(writeln!(io::stdout(), "{begin}{script}{commit}")?);
        }
        None if arguments.print => {
            return Ok(writeln!(
                io::stdout(),
                "-- No table of another's is in the way, so this is a plain migration."
            )?);
        }
        Some(installation) => {
            outbox.install(&installation).await?;
            write!(io::stdout(), "{}", installation.summary)?;
        }
        None => {}
    }
    let left = outbox.upgrade().await?;
    for migration in &left {
        let why = if outbox.dialect() == Dialect::MySql && migration.version() > REQUIRED_VERSION {
            "this user may not create triggers. `enqueue` locks its keys without them, but a plain INSERT needs them for \
             commit order: set `log_bin_trust_function_creators = 1`, grant TRIGGER, and run `outbox migrate` again"
        } else {
            "this connection may not change the tables; run `outbox migrate` as their owner before you use what it adds"
        };
        writeln!(
            io::stderr(),
            "warning: {} is not applied, because {why}",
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
