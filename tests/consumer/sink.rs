//! A consumer as a relay's sink, with no broker.

use outbox_relay::Relay;
use outbox_runtime::OutboxEvent;

use crate::databases::on_all;
use crate::rig::{NotedV1, Rig, Script, rig};

on_all! {
    async fn it_shares_a_pool_of_one_connection_with_the_relay(pool) {
        let small = pool.options().clone().max_connections(1).connect_lazy_with((*pool.connect_options()).clone());
        let rig = rig!(small);
        let mut tx = rig.pool.begin().await.unwrap();
        for n in 0..300 {
            NotedV1 { key: (n % 10).to_string(), n: n / 10 }.enqueue(&mut tx).await.unwrap();
        }
        tx.commit().await.unwrap();
        rig.script.fail("3", 5);
        let relay = || Relay::new(rig.pool.clone(), rig.consumer().max_attempts(1));
        relay().until_empty().run().await.unwrap();
        assert_eq!((rig.count("effects").await, rig.count("outbox").await), (275, 0));

        // A relay with nothing to send starts its sink's retries all the same.
        rig.script.fix("3", 5);
        rig.retry().await;
        relay().run_until(rig.until_drained()).await.unwrap();
        for key in 0..10 {
            assert_eq!(rig.effects(&key.to_string()).await, (0..30).collect::<Vec<_>>());
        }
    }

    async fn a_second_handler_is_refused_beside_the_first(pool) {
        struct Other;
        impl outbox_relay::Sink for Other {
            async fn publish(&self, _: &outbox_relay::Message) -> Result<(), outbox_relay::Failure> {
                panic!("it has taken an event")
            }
        }
        let rig = rig!(pool);
        let second = async {
            while rig.count("outbox_relays").await == 0 {
                tokio::task::yield_now().await;
            }
            let error = Relay::new(rig.pool.clone(), Other).until_empty().run().await.unwrap_err();
            assert!(error.to_string().contains("delivers this outbox to the consumer "), "{error}");
        };
        Relay::new(rig.pool.clone(), rig.consumer()).run_until(second).await.unwrap();
    }

    async fn a_relay_does_not_start_on_a_sink_without_its_tables(pool) {
        let rig = Rig { pool, script: Script::default() };
        rig.install().await;
        rig.sql("DELETE FROM outbox_additive_migrations WHERE version >= 7").await;
        let error = Relay::new(rig.pool.clone(), rig.consumer()).run().await.unwrap_err();
        assert!(error.to_string().contains("outbox migrate"), "{error}");
    }
}
