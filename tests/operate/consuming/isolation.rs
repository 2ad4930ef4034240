//! One event's handler has no bearing on another's.

use super::case::Case;
use super::site::{Record, Site};

/// More waits behind one event than the consumer holds in memory.
pub async fn jammed(mut case: Case<'_, impl Site>) {
    case.setup.max_parked = 100_000;
    let instance = case.start().await;
    case.warm_up().await;
    case.hold("a", 1).await;
    for n in 2..=50 {
        let mut record = Record::noted("a", n);
        record.body.as_mut().unwrap().resize(400_000, b' ');
        case.site.publish(case.place, &[record]).await;
    }
    case.publish("a", 51..=120).await;
    case.publish("b", 1..=3).await;
    case.expect("b", 3).await;
    case.revoke("hold", "a", 1);
    case.expect("a", 120).await;
    case.finish([instance]).await;
}

/// What is local to a transaction, as a tenant's setting or a deferred constraint, is one event's alone.
pub async fn backlog(case: Case<'_, impl Site>) {
    case.rig
        .sql("ALTER TABLE effects ADD transaction bigint DEFAULT txid_current()")
        .await;
    case.publish("a", 1..=500).await;
    let instance = case.start().await;
    case.expect("a", 500).await;
    assert_eq!(
        case.rig
            .count("(SELECT DISTINCT transaction FROM effects) AS each")
            .await,
        500
    );
    case.finish([instance]).await;
}
