//! `outbox scheduler`.

use std::io::{self, Write};
use std::time::Duration;

use outbox_relay::Outbox;

use crate::database::{Database, for_each};
use crate::failure::Failure;
use crate::output::events;

#[derive(clap::Args)]
pub struct Arguments {
    /// Move what is due now, and exit
    #[arg(long)]
    once: bool,
}

/// Only the first round can fail it. Stopping it at any point loses nothing.
pub async fn run(database: &Database, arguments: &Arguments) -> Result<(), Failure> {
    let shutdown = crate::relay::shutdown().map_err(Failure::Start)?;
    let root = database.root().await?;
    let moved = round(database, &root).await?;
    if arguments.once {
        return Ok(writeln!(io::stdout(), "Enqueued {}.", events(moved))?);
    }
    let rounds = async {
        loop {
            let rest = match round(database, &root).await {
                Ok(_) => Duration::from_millis(500),
                Err(failure) => {
                    failure.report();
                    Duration::from_secs(2)
                }
            };
            tokio::time::sleep(rest).await;
        }
    };
    tokio::select! {
        () = shutdown => Ok(()),
        never = rounds => never,
    }
}

async fn round(database: &Database, root: &Outbox) -> Result<u64, Failure> {
    let Some(tenants) = database.tenants(root, false).await? else {
        return Ok(root.enqueue_due().await?);
    };
    let mut moved = 0;
    let each = async |_: &str, outbox: Outbox| {
        moved += outbox.enqueue_due().await?;
        Ok(())
    };
    for_each(tenants, each).await.map(|()| moved)
}
