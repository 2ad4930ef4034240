//! A consumer behind a webhook, with a real relay's request.

use axum::body::Bytes;
use axum::http::HeaderMap;
use outbox_consumer::{Envelope, Error, Outcome};

use crate::reconcile::{billing, enqueue};
use crate::rig::Rig;

const SECRET: &str = concat!("whsec_", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");

#[tokio::test(flavor = "multi_thread")]
async fn only_what_the_relay_has_signed_is_taken_and_no_credential_is_stored() {
    let (rig, (sender, mut requests)) =
        (Rig::sqlite().await, tokio::sync::mpsc::unbounded_channel());
    enqueue(&rig, "Billed", -1).await;
    rig.sql(r#"UPDATE outbox SET headers = '{"tenant": "acme"}'"#)
        .await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let options = [
        ("signing_secret", SECRET),
        ("header.Authorization", "hunter2"),
        ("header.X-Own", "hunter2"),
    ];
    let destination = outbox_relay::Destination::with_options(
        &format!("http://{}/", listener.local_addr().unwrap()),
        options,
    );
    let receive =
        async move |headers: HeaderMap, body: Bytes| sender.send((headers, body)).unwrap();
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
    let outbox = outbox_relay::Outbox::connect(&rig.url).await.unwrap();
    outbox_relay::Relay::new(outbox, destination.unwrap())
        .until_empty()
        .run()
        .await
        .unwrap();
    let (headers, body) = requests.recv().await.unwrap();

    let request = Envelope::from_headers(&headers, &body).unwrap();
    let error = billing(&rig).await.deliver(&request).await.unwrap_err();
    assert!(error.to_string().contains("Consumer::webhook_secret"));
    let consumer = billing(&rig).await.webhook_secret(SECRET);
    let mut forgeries = vec![Envelope::from_headers(&headers, br#"{"n":1}"#).unwrap()];
    for (name, value) in [
        ("ce-id", "00000000-0000-7000-8000-000000000001"),
        ("ce-type", "Other"),
        ("ce-dataversion", "2"),
        ("ce-partitionkey", "7"),
        ("ce-source", "other"),
        ("webhook-timestamp", "1"),
        (
            "webhook-event-signature",
            headers["webhook-signature"].to_str().unwrap(),
        ),
    ] {
        let mut changed = headers.clone();
        changed.insert(name, value.parse().unwrap());
        forgeries.push(Envelope::from_headers(&changed, &body).unwrap());
    }
    for forgery in forgeries {
        assert!(
            matches!(
                consumer.deliver(&forgery).await,
                Err(Error::Signature { .. })
            ),
            "{forgery:?}"
        );
    }
    assert!(matches!(
        consumer.deliver(&request).await,
        Ok(Outcome::Parked { .. })
    ));
    let stored = sqlx::query_scalar("SELECT headers FROM outbox_inbox_parked")
        .fetch_one(&rig.pool)
        .await;
    let stored = String::from_utf8(stored.unwrap()).unwrap();
    assert!(
        stored.contains("acme") && !stored.contains("hunter2") && !stored.contains("webhook-"),
        "{stored}"
    );
}
