//! `outbox relay --schemas`

use outbox_testbed::root;

use crate::rig::Rig;

const ORDER: &str = "0b0e7f0e-1111-4222-8333-44445555000";

#[tokio::test]
async fn what_does_not_fit_is_parked_and_what_is_unknown_waits() {
    let rig = Rig::sqlite().await;
    let shared =
        |form: &str| format!(r#"7,"$outbox":{{"2":{{"order_id":"{ORDER}0","total":{form}}}}}"#);
    let rows = [
        ("order", 0, 0, 1, "7".to_owned()),
        ("order", 0, 0, 1, shared(r#"{"cents":7,"currency":"EUR"}"#)),
        ("order", 1, 1, 1, r#""secret""#.to_owned()),
        ("order", 1, 1, 1, "7".to_owned()),
        ("order", 2, 9, 1, "7".to_owned()),
        ("orders", 3, 3, 1, "7".to_owned()),
        ("order", 4, 4, 1, shared("7")),
        ("order", 5, 5, 3, "7".to_owned()),
        ("order", 6, 6, 1, "7".to_owned()),
    ];
    for (aggregate, key, id, version, total) in rows {
        rig.sql(format!(
            r#"INSERT INTO outbox (aggregatetype, aggregateid, type, version, payload)
               VALUES ('{aggregate}', '{ORDER}{key}', 'OrderPlaced', {version}, '{{"order_id":"{ORDER}{id}","total":{total}}}')"#
        ))
        .await;
    }
    let relay = rig.relay(
        "stdout",
        &["--schemas", root().join("schemas").to_str().unwrap()],
    );
    rig.until_rows("outbox_parked WHERE reason IS NOT NULL", 4)
        .await;
    rig.until_rows(
        "outbox_relays WHERE trouble LIKE '%schemas lack OrderPlaced v3%'",
        1,
    )
    .await;
    rig.until_rows("outbox", 6).await;
    assert_eq!(relay.events().len(), 3);
    let said = rig.say(&["dead", "list"]);
    for reason in [
        "at `#/total`",
        "its key must be what the payload has at /order_id",
        "its aggregate must be `order`",
        "in its form of v2",
    ] {
        assert!(said.contains(reason) && !said.contains("secret"), "{said}");
    }
    let empty = rig.outbox(&[
        "relay",
        "--to",
        "stdout",
        "--schemas",
        rig.files.path().to_str().unwrap(),
    ]);
    assert_eq!(empty.status.code(), Some(2));
}
