//! A key's order, when its events move from one instance to another.

use std::time::Duration;

use super::case::{Case, report};
use super::site::Site;
use crate::rig::until;

/// More than RabbitMQ's prefetch, so that some are still in the queue when the others come back.
const EVENTS: i32 = 120;

pub async fn killed(case: Case<'_, impl Site>) {
    let (holder, other) = case.two_with_one_holding().await;
    case.publish("a", 2..=EVENTS).await;
    drop(holder);
    case.revoke("hold", "a", 1);
    case.publish("a", EVENTS + 1..=EVENTS + 5).await;
    case.expect("a", EVENTS + 5).await;
    case.finish([other]).await;
}

/// It stays frozen until the broker and the database have both given up on it.
pub async fn frozen(mut case: Case<'_, impl Site>) {
    case.setup.timeout = Duration::from_secs(4);
    let (holder, other) = case.two_with_one_holding().await;
    holder.signal("STOP");
    case.revoke("hold", "a", 1);
    case.publish("a", 2..=EVENTS).await;
    case.expect("a", EVENTS).await;
    holder.signal("CONT");
    case.publish("a", EVENTS + 1..=EVENTS + 5).await;
    case.expect("a", EVENTS + 5).await;
    case.finish([other, holder]).await;
}

/// It thaws while the broker still counts on it, and finds that the other has the lease.
pub async fn deposed(mut case: Case<'_, impl Site>) {
    case.setup.source = case.setup.source.replace("heartbeat=2", "heartbeat=100");
    let (holder, other) = case.two_with_one_holding().await;
    case.publish("a", 2..=EVENTS).await;
    holder.signal("STOP");
    until("the other has the lease", async || {
        !report(&other).is_standby
    })
    .await;
    if case.setup.source.starts_with("amqp") {
        other.until_logged("subscribed").await;
    }
    holder.signal("CONT");
    holder.until_logged("another instance has taken over").await;
    case.publish("a", EVENTS + 1..=EVENTS + 5).await;
    case.revoke("hold", "a", 1);
    case.expect("a", EVENTS + 5).await;
    case.finish([holder, other]).await;
}

/// The same, on a queue or a durable that someone else has made.
pub async fn foreign(case: Case<'_, impl Site>) {
    case.site.create_foreign(case.place).await;
    killed(case).await;
}

pub async fn terminated(case: Case<'_, impl Site>) {
    let (mut holder, other) = case.two_with_one_holding().await;
    case.publish("a", 2..=EVENTS).await;
    holder.signal("TERM");
    holder.until_logged("it was told to stop").await;
    assert!(
        holder.child.try_wait().unwrap().is_none(),
        "it waits for its handler"
    );
    case.revoke("hold", "a", 1);
    holder.succeeds().await;
    case.expect("a", EVENTS).await;
    assert_eq!(case.holders("a", 1), [holder.child.id()]);
    case.finish([other]).await;
}

pub async fn out_of_grace(mut case: Case<'_, impl Site>) {
    case.setup.grace = Duration::from_millis(100);
    let (mut holder, other) = case.two_with_one_holding().await;
    case.publish("a", 2..=5).await;
    holder.signal("TERM");
    holder.succeeds().await;
    assert_eq!(case.rig.count("effects WHERE key = 'a'").await, 0);
    case.revoke("hold", "a", 1);
    case.expect("a", 5).await;
    assert_eq!(report(&other).failures, 0);
    case.finish([other]).await;
}

/// Later events of other keys are finished and acknowledged around it, and it still comes again.
pub async fn slow(case: Case<'_, impl Site>) {
    let instance = case.start().await;
    case.warm_up().await;
    case.hold("a", 1).await;
    case.publish("b", 1..=20).await;
    case.expect("b", 20).await;
    // A wrong acknowledgement gives no sign, and Kafka's are sent twice a second.
    tokio::time::sleep(Duration::from_millis(1500)).await;
    drop(instance);
    case.site.until_readers(case.place, 0).await;
    assert!(
        !case.site.is_acknowledged(case.place).await,
        "the held event is acknowledged"
    );
    case.revoke("hold", "a", 1);
    let instance = case.start().await;
    case.expect("a", 1).await;
    case.finish([instance]).await;
}
