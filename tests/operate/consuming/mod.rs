//! `outbox-consumer` on each broker, with its instances in processes of their own.

mod case;
mod failures;
mod instance;
mod isolation;
mod kafka;
mod nats;
mod order;
mod outages;
mod places;
mod rabbitmq;
mod site;
mod sqs;

use std::panic::AssertUnwindSafe;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, StreamExt};
use outbox_testbed::Postgres;

use self::case::Case;
use self::site::Site;
use crate::brokers::nats::NEW_CLUSTER;
use crate::rig::Rig;

/// They mostly wait.
const CASES_AT_ONCE: usize = 5;

/// A test for each broker, since that takes longer to start than a case takes to run.
macro_rules! suites {
    ($($name:ident: $site:ty, $database:ident, [$($module:ident::$case:ident),*] $(, then $last:path)?;)*) => {$(
        #[tokio::test]
        #[ignore = "needs PostgreSQL and a broker: run `cargo xtask test`"]
        async fn $name() {
            // An instance is this same test in another process.
            if let Ok(setup) = std::env::var(instance::SETUP) {
                return instance::run(&setup).await;
            }
            let (test, site) = (concat!("consuming::", stringify!($name)), <$site>::start().await);
            run(vec![$((stringify!($case), Box::pin(async {
                $module::$case(Case::new(&site, test, stringify!($case), Rig::$database().await).await).await;
            }))),*]).await;
            $($last(&site, test, &mut Postgres::start(&[])).await;)?
        }
    )*};
}

suites! {
    on_kafka: kafka::Kafka, postgres, [
        failures::crashing, order::frozen, failures::long, order::killed, order::slow, order::terminated,
        order::out_of_grace, failures::failing, failures::upgraded, failures::unreadable, failures::capped,
        failures::misdirected, kafka::binary_header, kafka::new_protocol, places::restored, places::forgotten,
        places::expired, places::made_anew, isolation::jammed
    ], then outages::outages;
    on_quorum_queues: rabbitmq::RabbitMq<true>, postgres, [
        failures::crashing, order::frozen, failures::long, order::killed, order::deposed, order::foreign, order::slow,
        order::terminated, order::out_of_grace, failures::failing, failures::upgraded, failures::unreadable,
        failures::capped, failures::deleted, failures::misdirected, rabbitmq::limited, rabbitmq::lowered, isolation::jammed
    ], then outages::outages;
    on_classic_queues: rabbitmq::RabbitMq<false>, postgres, [
        order::frozen, order::killed, order::deposed, order::foreign, order::slow, order::terminated
    ];
    on_rabbitmq_4: rabbitmq::RabbitMq<true, 4>, postgres, [rabbitmq::limited, rabbitmq::lowered, order::killed];
    on_rabbitmq_4_classic: rabbitmq::RabbitMq<false, 4>, postgres, [rabbitmq::limited, order::killed];
    on_nats: nats::Nats, postgres, [
        failures::crashing, order::frozen, failures::long, order::killed, order::deposed, order::foreign, order::slow,
        order::terminated, order::out_of_grace, nats::binary_header, failures::failing, failures::upgraded,
        failures::unreadable, failures::capped, failures::deleted, failures::misdirected, nats::lossy_durable,
        nats::from_now_on, nats::shared, places::restored, places::forgotten, places::expired, places::made_anew,
        isolation::jammed, isolation::backlog
    ], then outages::outages;
    on_a_nats_cluster: nats::Nats<NEW_CLUSTER>, postgres, [
        order::frozen, order::killed, order::deposed, order::slow, order::terminated, nats::binary_header,
        failures::unreadable, nats::from_now_on, places::forgotten, places::expired
    ];
    on_sqs: sqs::Sqs, postgres, [
        failures::crashing, order::frozen, failures::long, order::killed, order::slow, order::terminated,
        order::out_of_grace, failures::failing, failures::upgraded, sqs::redriven, sqs::through_sns
    ];
    with_sqlite: nats::Nats, sqlite, [
        failures::crashing, order::killed, order::terminated, failures::failing, failures::unreadable, failures::capped,
        places::restored, places::expired
    ];
}

/// Runs every case, whatever comes of the others.
async fn run(cases: Vec<(&'static str, LocalBoxFuture<'_, ()>)>) {
    let outcomes = futures_util::stream::iter(cases).map(async |(name, case)| {
        let has_failed = AssertUnwindSafe(case).catch_unwind().await.is_err();
        println!(
            "{name} has {}",
            if has_failed { "failed" } else { "passed" }
        );
        has_failed.then_some(name)
    });
    let outcomes: Vec<_> = outcomes.buffer_unordered(CASES_AT_ONCE).collect().await;
    let failed: Vec<_> = outcomes.into_iter().flatten().collect();
    assert!(failed.is_empty(), "these cases have failed: {failed:?}");
}
