//! What the billing service makes of the order service's events.

pub mod events;

use events::Event;

/// What an event adds to the revenue, in cents.
pub fn revenue(event: &Event) -> i64 {
    match event {
        Event::OrderPlaced(order) => i64::from(order.cents),
        Event::OrderRefunded(refund) => -i64::from(refund.cents),
    }
}

#[test]
fn a_refund_counts_against_the_revenue() {
    use outbox_runtime::Decode;

    let refund = Event::decode("OrderRefunded", 1, br#"{"order_id":"o-1","cents":5}"#);
    assert_eq!(revenue(&refund.unwrap()), -5);
}
