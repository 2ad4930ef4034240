use outbox_runtime::OutboxEvent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::events::{Noted, OrderPlacedV3, Placed};

fn identity<E: OutboxEvent>() -> (&'static str, u32, &'static str) {
    (E::EVENT_TYPE, E::VERSION, E::AGGREGATE)
}

#[test]
fn identity_comes_from_the_name_the_attributes_and_the_chain() {
    assert_eq!(identity::<Noted>(), ("Noted", 1, "default"));
    assert_eq!(identity::<OrderPlacedV3>(), ("OrderPlaced", 3, "order"));
    assert_eq!(identity::<Placed>(), ("OrderPlaced", 5, "order"));
}

#[test]
fn the_key_is_the_json_of_its_fields() {
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct CustomerId(Uuid);
    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Customer {
        id: CustomerId,
    }
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    #[outbox(key = customer.id)]
    struct Nested {
        customer: Customer,
    }
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    struct Several {
        #[outbox(key)]
        r#type: String,
        #[outbox(key)]
        number: i128,
    }
    #[derive(Serialize, Deserialize, JsonSchema, OutboxEvent)]
    struct Custom {
        #[outbox(key)]
        #[serde(with = "uuid::serde::simple")]
        #[schemars(with = "String")]
        id: Uuid,
    }
    let id = Uuid::from_u128(255);
    assert_eq!(
        Nested {
            customer: Customer { id: CustomerId(id) }
        }
        .partition_key()
        .to_string(),
        id.to_string()
    );
    assert_eq!(
        Several {
            r#type: "a\"b".into(),
            number: -7
        }
        .partition_key()
        .to_string(),
        r#"["a\"b",-7]"#
    );
    assert_eq!(
        Custom { id }.partition_key().to_string(),
        "000000000000000000000000000000ff"
    );
    assert_eq!(
        crate::events::noted("a\"\n", "").partition_key().as_str(),
        "a\"\n"
    );
}

#[test]
fn schema() {
    let mut schema = Placed::schema().to_value();
    schema.sort_all_objects();
    insta::assert_snapshot!(format!("{schema:#}"));
}
