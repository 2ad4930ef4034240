//! Sets that nest, events without fields or keys, and the forms that the derive's errors show.

use outbox_runtime::testing::enqueued;
use outbox_runtime::{Decode, DecodeErrorKind, EnqueueError, EventSet, OutboxEvent, migrate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! events {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, OutboxEvent)] $item)*};
}

events! {
    struct Placed { #[outbox(key)] id: u32 }
    #[outbox(decode_only)] struct Refunded { cents: u32 }
    #[outbox(unordered)] struct DayClosed;
    #[outbox(name = "DayClosed", unordered)] struct DayClosedLater { note: Option<String> }
    #[outbox(decode_only)] struct PaidV1 { dollars: u32 }
    #[outbox(decode_only, oldest)] struct PaidV3 { cents: u32 }
    #[outbox(key = inner.id)] struct Wrapped { #[serde(flatten)] inner: Change<bool> }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Change<T> {
    id: u32,
    after: T,
}

#[derive(Debug, PartialEq, EventSet)]
enum Order {
    Placed(Box<Placed>),
    Refunded(Refunded),
}

#[derive(Debug, PartialEq, EventSet)]
#[outbox(versions)]
enum Paid {
    V1(PaidV1),
    V3(PaidV3),
}

#[derive(Debug, PartialEq, EventSet)]
enum Any {
    Order(Box<Order>),
    Closed(DayClosed),
    Paid(Paid),
}

crate::databases::on_all! {
    async fn a_nested_set_is_enqueued_as_the_event_that_it_holds(pool) {
        migrate(&pool).await.unwrap();
        let events = [Any::from(Order::from(Placed { id: 7 })), DayClosed.into()];
        let mut tx = pool.begin().await.unwrap();
        for event in &events {
            event.enqueue(&mut tx).await.unwrap();
        }
        let refused = Order::from(Refunded { cents: 1 }).enqueue(&mut tx).await;
        assert!(matches!(refused, Err(EnqueueError::DecodeOnly { .. })));
        tx.commit().await.unwrap();
        assert_eq!(enqueued::<Any>(&pool).await.unwrap(), events);
        assert_eq!(enqueued::<Placed>(&pool).await.unwrap(), [Placed { id: 7 }]);
    }
}

#[test]
fn a_unit_struct_is_an_object_whose_key_is_its_id() {
    let row = DayClosed.to_row().unwrap();
    assert_eq!((row.payload(), row.key()), ("{}", &*row.id().to_string()));
    assert_eq!(DayClosed::schema().get("type").unwrap(), "object");
    // So it can gain a field, in either order of deploys.
    assert!(DayClosedLater::decode("DayClosed", 1, b"{}").is_ok());
    assert!(DayClosed::decode("DayClosed", 1, br#"{"note":"a"}"#).is_ok());
    assert!(DayClosed::decode("DayClosed", 1, b"7").is_err());
}

#[test]
fn a_set_of_versions_reads_the_newest_form_that_it_knows() {
    let decode = |version, payload: &str| {
        Any::decode("Paid", version, payload.as_bytes()).map_err(|error| error.kind())
    };
    let (old, new) = (
        || Ok(Paid::from(PaidV1 { dollars: 1 }).into()),
        || Ok(Paid::from(PaidV3 { cents: 101 }).into()),
    );
    assert_eq!(decode(1, r#"{"dollars":1}"#), old());
    assert_eq!(decode(3, r#"{"cents":101}"#), new());
    assert_eq!(
        decode(1, r#"{"$outbox":{"4":{},"3":{"cents":101}},"dollars":1}"#),
        new()
    );
    assert_eq!(decode(1, r#"{"$outbox":{"2":{}},"dollars":1}"#), old());
    assert_eq!(decode(2, "{}"), Err(DecodeErrorKind::RetiredVersion));
    assert_eq!(decode(4, "{}"), Err(DecodeErrorKind::NewerVersion));
    assert_eq!(
        Paid::decode("Placed", 1, b"{}").unwrap_err().kind(),
        DecodeErrorKind::UnknownType
    );
}

#[test]
fn a_generic_struct_becomes_an_event_as_the_error_shows() {
    let row = Wrapped {
        inner: Change { id: 7, after: true },
    }
    .to_row()
    .unwrap();
    assert_eq!(
        (row.key(), row.payload()),
        ("7", r#"{"id":7,"after":true}"#)
    );
}
