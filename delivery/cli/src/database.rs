//! `--database-url` and `--database-schemas`.

use std::collections::BTreeMap;

use outbox_relay::Outbox;

use crate::failure::Failure;
use crate::output::plain;

#[derive(clap::Args)]
pub struct Database {
    /// postgres://…, mysql://… or sqlite://…. DATABASE_URL_FILE may name a file that holds it
    #[arg(
        long,
        env = "DATABASE_URL",
        hide_env_values = true,
        global = true,
        value_name = "URL"
    )]
    pub database_url: Option<String>,
    /// Every schema that matches, such as 'tenant_*', for relay, scheduler, migrate and status. Others take one name
    #[arg(
        long,
        env = "OUTBOX_DATABASE_SCHEMAS",
        global = true,
        value_name = "PATTERN"
    )]
    pub database_schemas: Option<String>,
}

impl Database {
    /// The one outbox to work on.
    pub async fn connect(&self) -> Result<Outbox, Failure> {
        let root = self.root().await?;
        let Some(mut tenants) = self.tenants(&root, true).await? else {
            return Ok(root);
        };
        match (tenants.len(), tenants.pop_first()) {
            (1, Some((_, outbox))) => Ok(outbox),
            (count, _) => Err(Failure::Usage(format!(
                "--database-schemas matches {count} schemas, and this command works on one: give its name"
            ))),
        }
    }

    /// That of the URL, whatever schemas are given.
    pub async fn root(&self) -> Result<Outbox, Failure> {
        Ok(Outbox::connect(self.database_url.as_deref().ok_or(Failure::NoDatabase)?).await?)
    }

    /// `None` without `--database-schemas`, and never empty.
    pub async fn tenants(
        &self,
        root: &Outbox,
        also_without_tables: bool,
    ) -> Result<Option<BTreeMap<String, Outbox>>, Failure> {
        let Some(pattern) = &self.database_schemas else {
            return Ok(None);
        };
        let tenants = root.tenants(pattern, also_without_tables).await?;
        if tenants.is_empty() {
            let which = if also_without_tables {
                ""
            } else {
                " with an outbox"
            };
            return Err(Failure::Usage(format!(
                "no schema{which} matches `{}`: check the pattern, in which only `*` is special",
                plain(pattern)
            )));
        }
        Ok(Some(tenants))
    }
}

/// Does the work for each schema, whatever becomes of the others.
pub async fn for_each(
    tenants: BTreeMap<String, Outbox>,
    mut work: impl AsyncFnMut(&str, Outbox) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (count, mut failed, mut are_checks) = (tenants.len(), 0, true);
    for (schema, outbox) in tenants {
        match work(&schema, outbox).await {
            Ok(()) => {}
            Err(failure @ Failure::Output(_)) => return Err(failure),
            Err(failure) => {
                eprintln!("error: {}: {}", plain(&schema), plain(&failure.to_string()));
                failed += 1;
                are_checks &= matches!(failure, Failure::Check(_));
            }
        }
    }
    let message = format!("{failed} of {count} schemas failed; see above");
    match failed {
        0 => Ok(()),
        _ if are_checks => Err(Failure::Check(message)),
        _ => Err(Failure::Usage(message)),
    }
}
