//! The same three jobs in each peer, at its default settings.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use cqrs_es::persist::PersistedEventStore;
use disintegrate::serde::json::Json;
use disintegrate::{PersistedEvent, StreamItem, StreamQuery, query};
use disintegrate_postgres::{PgEventListener, PgEventListenerConfig, PgEventStore};
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use postgres_es::PostgresEventRepository;
use serde::{Deserialize, Serialize};

use super::{Counter, Counting, Order, Side};
use crate::rig::{Database, Placed, peer_file, placed};

pub async fn mire() -> impl Side {
    let store = mire::EventStore::new(Database::empty().await.pool);
    store.migrate().await.unwrap();
    store
}

#[derive(Clone, Debug, Serialize, Deserialize, mire::EventData)]
#[mire(entity = "order")]
pub enum MireEvent {
    Placed { order: Placed },
}

impl mire::Aggregate for Order {
    type Event = MireEvent;

    fn stream_category() -> &'static str {
        "order"
    }

    fn apply(&mut self, MireEvent::Placed { order }: &MireEvent) {
        self.0 += order.cents;
    }
}

impl mire::TransactionalEventHandler for Counting {
    type Aggregate = Order;

    async fn handle(
        &self,
        _: mire::HandledEvent<MireEvent>,
        _: &mut sqlx::PgConnection,
    ) -> anyhow::Result<()> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

impl Side for mire::EventStore {
    fn append(&self, key: String, events: usize) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let mut order = mire::AggregateRoot::<Order>::new(&key);
            (0..events).for_each(|_| {
                order.record(MireEvent::Placed {
                    order: placed(&key),
                })
            });
            let mut tx = self.begin_transaction().await.unwrap();
            tx.save(&mut order).await.unwrap();
            tx.commit().await.unwrap();
        })
    }

    fn load(&self, key: String) -> LocalBoxFuture<'_, u64> {
        Box::pin(async move {
            mire::EventStore::load::<Order>(self, &key)
                .await
                .unwrap()
                .unwrap()
                .state
                .0
        })
    }

    fn project(&self, counter: Counter) -> Option<LocalBoxFuture<'_, ()>> {
        let runner = mire::ProjectionRunner::builder(self.clone())
            .subscribe_transactional("count", Counting(counter))
            .build();
        let stop = tokio_util::sync::CancellationToken::new();
        Some(Box::pin(async move {
            let _on_drop = stop.clone().drop_guard();
            runner.run(stop).await.unwrap();
        }))
    }
}

pub type Disintegrate = PgEventStore<OrderEvent, Json<OrderEvent>>;

pub async fn disintegrate(database: &Database) -> Disintegrate {
    // Its own set-up has a hexadecimal literal, which needs PostgreSQL 16.
    let parts = [
        "seq_event_event_id",
        "table_event",
        "idx_event_type",
        "fn_event_store_current_epoch",
        "fn_event_store_begin_epoch",
    ];
    for part in parts {
        let sql = peer_file(
            "disintegrate-postgres",
            &format!("src/event_store/sql/{part}.sql"),
        );
        database.sql(sql.replace("0xFFFFFFFF", "4294967295")).await;
    }
    database
        .sql("ALTER TABLE event ADD order_id text; CREATE INDEX ON event (order_id) WHERE order_id IS NOT NULL")
        .await;
    Disintegrate::new_uninitialized(database.older_pool().await, Json::default())
}

#[derive(Clone, Debug, Serialize, Deserialize, disintegrate::Event)]
pub enum OrderEvent {
    Placed {
        #[id]
        order_id: String,
        order: Placed,
    },
}

struct Listener(Counter, StreamQuery<i64, OrderEvent>);

#[async_trait::async_trait]
impl disintegrate::EventListener<i64, OrderEvent> for Listener {
    type Error = Infallible;

    fn id(&self) -> &'static str {
        "count"
    }

    fn query(&self) -> &StreamQuery<i64, OrderEvent> {
        &self.1
    }

    async fn handle(&self, _: PersistedEvent<i64, OrderEvent>) -> Result<(), Infallible> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}

impl Side for Disintegrate {
    fn append(&self, key: String, events: usize) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let events = vec![
                OrderEvent::Placed {
                    order_id: key.clone(),
                    order: placed(&key)
                };
                events
            ];
            let stream: StreamQuery<i64, OrderEvent> = query!(OrderEvent; order_id == key);
            // Its serializable transactions may fail for appends to other streams, and are then retried.
            while disintegrate::EventStore::append(self, events.clone(), stream.clone(), 0)
                .await
                .is_err()
            {}
        })
    }

    fn load(&self, key: String) -> LocalBoxFuture<'_, u64> {
        Box::pin(async move {
            let stream: StreamQuery<i64, OrderEvent> = query!(OrderEvent; order_id == key);
            let cents = |item: Result<_, _>| match item.unwrap() {
                StreamItem::Event(event) => {
                    let OrderEvent::Placed { order, .. } = PersistedEvent::into_inner(event);
                    order.cents
                }
                StreamItem::End(_) => 0,
            };
            disintegrate::EventStore::stream(self, &stream)
                .map(cents)
                .fold(0, async |sum, cents| sum + cents)
                .await
        })
    }

    fn project(&self, counter: Counter) -> Option<LocalBoxFuture<'_, ()>> {
        let config = PgEventListenerConfig::poller(Duration::from_millis(5));
        let listener = PgEventListener::builder(self.clone())
            .register_listener(Listener(counter, query!(OrderEvent)), config);
        Some(Box::pin(async { listener.start().await.unwrap() }))
    }
}

pub async fn postgres_es() -> impl Side {
    let database = Database::empty().await;
    // Its init.sql also creates a role, which may exist.
    database.sql("DROP ROLE IF EXISTS test_user").await;
    database.install("postgres-es", &["db/init.sql"]).await;
    PersistedEventStore::<_, Order>::new_event_store(PostgresEventRepository::new(
        database.older_pool().await,
    ))
}

impl cqrs_es::DomainEvent for Placed {
    fn event_type(&self) -> String {
        "Placed".into()
    }

    fn event_version(&self) -> String {
        "1".into()
    }
}

impl cqrs_es::Aggregate for Order {
    const TYPE: &str = "order";
    type Command = Infallible;
    type Event = Placed;
    type Error = Infallible;
    type Services = ();

    async fn handle(
        &mut self,
        command: Infallible,
        (): &(),
        _: &cqrs_es::event_sink::EventSink<Self>,
    ) -> Result<(), Infallible> {
        match command {}
    }

    fn apply(&mut self, event: Placed) {
        self.0 += event.cents;
    }
}

impl Side for PersistedEventStore<PostgresEventRepository, Order> {
    fn append(&self, key: String, events: usize) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let events = vec![placed(&key); events];
            let new = cqrs_es::persist::EventStoreAggregateContext {
                aggregate_id: key,
                aggregate: Order(0),
                current_sequence: 0,
                current_snapshot: None,
            };
            cqrs_es::EventStore::commit(self, events, new, HashMap::new())
                .await
                .unwrap();
        })
    }

    fn load(&self, key: String) -> LocalBoxFuture<'_, u64> {
        Box::pin(async move {
            cqrs_es::EventStore::load_aggregate(self, &key)
                .await
                .unwrap()
                .aggregate
                .0
        })
    }

    fn project(&self, _: Counter) -> Option<LocalBoxFuture<'_, ()>> {
        None
    }
}
