//! The shop's consumer.

use std::marker::PhantomData;

use outbox_consumer::{BoxError, Handler, Received};
use shop_contracts::{EntitlementGrantedV1, OrderPlacedV2, ShopEvent};

/// Writes an invoice for each order. A real one has one kind of connection, and so needs no parameter and no macro.
pub struct Invoicing<C>(pub PhantomData<fn(C)>);

macro_rules! handler {
    ($connection:ty) => {
        impl Handler for Invoicing<$connection> {
            const NAME: &'static str = "invoicing";
            type Connection = $connection;
            type Event = ShopEvent;

            async fn handle(
                &self,
                db: &mut $connection,
                received: Received<ShopEvent>,
            ) -> Result<(), BoxError> {
                println!("   Handling {}", describe(&received.event));
                if let ShopEvent::Placed(order) = received.event {
                    sqlx::query("INSERT INTO invoices VALUES ($1, $2)")
                        .bind(order.order_id.to_string())
                        .bind(i64::from(order.total.cents))
                        .execute(db)
                        .await?;
                }
                Ok(())
            }
        }
    };
}

handler!(sqlx::PgConnection);
handler!(sqlx::SqliteConnection);

pub fn describe(event: &ShopEvent) -> String {
    match event {
        ShopEvent::Placed(OrderPlacedV2 { order_id, total }) => {
            format!(
                "OrderPlaced v2: order {order_id}, {} cents in {}",
                total.cents, total.currency
            )
        }
        ShopEvent::Granted(EntitlementGrantedV1 { user, feature }) => {
            format!("EntitlementGranted v1: {feature} for {user}")
        }
    }
}
