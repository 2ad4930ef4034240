//! The database and then the broker go away, while a handler runs.

use std::time::Duration;

use outbox_testbed::Postgres;

use super::case::{Case, report};
use super::site::Site;
use crate::rig::{Rig, until};

pub async fn outages(site: &impl Site, test: &'static str, postgres: &mut Postgres) {
    let rig = Rig::on(postgres.create_database(), tempfile::tempdir().unwrap()).await;
    let case = Case::new(site, test, "outages", rig).await;
    let (holder, other) = case.two_with_one_holding().await;
    let instances = [holder, other];
    let until_one_waits = async || {
        let waits = |instance| report(instance).is_live && !report(instance).is_ready;
        until("an instance says that it waits", async || {
            instances.iter().any(waits)
        })
        .await;
    };
    let until_ready = async || {
        until("both are ready", async || {
            instances.iter().all(|instance| report(instance).is_ready)
        })
        .await;
    };

    postgres.server.kill();
    case.revoke("hold", "a", 1);
    case.publish("a", 2..=10).await;
    until_one_waits().await;
    // Many times as long as all of an event's attempts would take.
    tokio::time::sleep(Duration::from_secs(1)).await;
    postgres.server.start();
    case.expect("a", 10).await;
    until_ready().await;

    case.hold("a", 11).await;
    case.publish("a", 12..=80).await;
    site.stop();
    until_one_waits().await;
    site.restart();
    case.revoke("hold", "a", 11);
    until_ready().await;
    case.publish("a", 81..=90).await;
    case.expect("a", 90).await;
    assert!(
        instances
            .iter()
            .all(|instance| report(instance).failures == 0)
    );
    case.finish(instances).await;
}
