//! CDC for many tenants: one stream of the WAL, which tells each tenant's reader when to poll.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use super::pgoutput::{described_table, inserted_table};
use super::wal::{SILENCE, follow};
use crate::error::Error;
use crate::outbox::Outbox;

/// Runs until cancelled. Calls `wake` with each schema that gets an event, and `report` when the stream starts or
/// fails.
pub(crate) async fn run(outbox: &Outbox, wake: impl Fn(&str), report: impl Fn(Result<(), Error>)) {
    loop {
        let Err(error) = stream(outbox, &wake, &report).await;
        report(Err(error));
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

async fn stream(
    outbox: &Outbox,
    wake: impl Fn(&str),
    report: impl Fn(Result<(), Error>),
) -> Result<Infallible, Error> {
    let replication = outbox.replication()?;
    replication.create_shared_publication().await?;
    let mut connection = replication.connect(SILENCE).await?;
    connection.start_shared().await?;
    report(Ok(()));
    let mut schemas = HashMap::new();
    follow(connection, |data| {
        schemas.extend(described_table(data.clone()));
        if let Some(schema) = inserted_table(data).and_then(|table| schemas.get(&table)) {
            wake(schema);
        }
        // The server's keepalives move the slot on.
        Ok(0)
    })
    .await
}
