//! `outbox scheduler`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::pin::pin;
use std::time::Duration;

use outbox_relay::Outbox;
use tokio::task::JoinHandle;

use crate::database::{Database, for_each};
use crate::failure::Failure;
use crate::output::{events, plain};

const LOOK: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Arguments {
    /// Move what is due now, and exit
    #[arg(long)]
    once: bool,
}

/// Stopping it at any point loses nothing.
pub async fn run(database: &Database, arguments: &Arguments) -> Result<(), Failure> {
    let shutdown = crate::relay::shutdown().map_err(Failure::Start)?;
    let root = database.root().await?;
    let Some(mut tenants) = database.tenants(&root, false).await? else {
        let moved = root.enqueue_due().await?;
        if arguments.once {
            return report(moved);
        }
        tokio::spawn(keep_moving(None, root));
        shutdown.await;
        return Ok(());
    };
    if arguments.once {
        let mut moved = 0;
        let each = async |_: &str, outbox: Outbox| {
            moved += outbox.enqueue_due().await?;
            Ok(())
        };
        return for_each(tenants, each).await.and_then(|()| report(moved));
    }
    let (mut tasks, mut shutdown) = (BTreeMap::<String, JoinHandle<()>>::new(), pin!(shutdown));
    loop {
        let gone = tasks.extract_if(.., |schema, _| !tenants.contains_key(schema));
        gone.for_each(|(_, task)| task.abort());
        for (schema, outbox) in &tenants {
            let start = || tokio::spawn(keep_moving(Some(schema.clone()), outbox.clone()));
            tasks.entry(schema.clone()).or_insert_with(start);
        }
        if tokio::time::timeout(RETRY, &mut shutdown).await.is_ok() {
            return Ok(());
        }
        // Each tenant reports a database that fails.
        if let Ok(Some(found)) = database.tenants(&root, false).await {
            tenants = found;
        }
    }
}

fn report(moved: u64) -> Result<(), Failure> {
    Ok(writeln!(io::stdout(), "Enqueued {}.", events(moved))?)
}

async fn keep_moving(schema: Option<String>, outbox: Outbox) {
    let place = schema.map_or_else(String::new, |schema| schema + ": ");
    loop {
        let outcome = outbox.enqueue_due().await;
        if let Err(error) = &outcome {
            eprintln!("error: {}", plain(&format!("{place}{error}")));
        }
        tokio::time::sleep(if outcome.is_ok() { LOOK } else { RETRY }).await;
    }
}
