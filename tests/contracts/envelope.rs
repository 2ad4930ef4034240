//! Reading what a broker delivers.

use std::time::{Duration, UNIX_EPOCH};

use outbox_runtime::{DecodeErrorKind, Envelope, EnvelopeError};

use crate::events::{Noted, noted};

const ID: &str = "0193e6a2-7b1c-7000-8000-000000000001";
const BODY: &[u8] = br#"{"key":"k","text":"secret"}"#;

fn headers(prefix: &str, key: &str) -> Vec<(String, String)> {
    let attributes = [
        ("ID", ID),
        ("type", "Noted"),
        ("dataversion", "1"),
        ("partitionkey", key),
        ("time", "1970-01-01T01:00:01+01:00"),
    ];
    attributes
        .map(|(name, value)| (format!("{prefix}{name}"), value.to_owned()))
        .into()
}

#[test]
fn each_brokers_spelling_gives_the_same_event() {
    let line = format!(
        r#"{{"id":"{ID}","type":"Noted","dataversion":1,"partitionkey":"é %41","time":"1970-01-01T00:00:01Z",
            "headers":"{{\"Tenant\":\"7\"}}","data":{{"key":"k","text":"secret"}}}}"#
    );
    let tenant = [("tenant".to_owned(), "7".to_owned())];
    for envelope in [
        Envelope::from_headers(
            headers("ce_", "é %41").into_iter().chain(tenant.clone()),
            BODY,
        ),
        Envelope::from_headers(
            headers("Ce-", "%C3%A9%20%2541").into_iter().chain(tenant),
            BODY,
        ),
        Envelope::from_json(line.as_bytes()),
    ] {
        let envelope = envelope.unwrap();
        assert_eq!(
            (envelope.payload(), envelope.header("TENANT")),
            (BODY, Some("7"))
        );
        assert!(!format!("{envelope:?}").contains("secret"));
        let received = envelope.decode::<Noted>().unwrap();
        assert_eq!(
            (
                received.id.to_string().as_str(),
                received.key.as_str(),
                received.version
            ),
            (ID, "é %41", 1)
        );
        assert_eq!(
            (received.time, received.event),
            (UNIX_EPOCH + Duration::from_secs(1), noted("k", "secret"))
        );
    }
}

#[test]
fn an_owned_envelope_outlives_its_message_and_gives_the_aggregate_and_headers() {
    let further = [
        ("ce-subject", "note"),
        ("ce-traceparent", "00-1"),
        ("Tenant", "secret"),
        ("Content-Type", "a/b"),
    ];
    let all = headers("ce-", "k")
        .into_iter()
        .chain(further.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let body = br#"{"key":"k","text":"t"}"#.to_vec();
    let owned = Envelope::from_headers(all, &body).unwrap().into_owned();
    drop(body);
    assert!(!format!("{owned:?}").contains("secret"));
    let received = std::thread::spawn(move || owned.as_envelope().decode::<Noted>())
        .join()
        .unwrap()
        .unwrap();
    assert_eq!(
        (received.aggregate.as_str(), &received.event),
        ("note", &noted("k", "t"))
    );
    assert_eq!(
        format!("{:?}", received.headers),
        r#"{"tenant": "secret", "traceparent": "00-1"}"#
    );
    assert!(!format!("{received:?}").contains("secret"));
    assert_eq!(
        Envelope::from_headers(headers("ce-", "k"), BODY)
            .unwrap()
            .aggregate(),
        ""
    );
}

#[test]
fn what_is_wrong_is_named() {
    for index in 0..5 {
        let mut headers = headers("ce-", "k");
        let name = headers.remove(index).0[3..].to_lowercase();
        assert!(
            matches!(Envelope::from_headers(headers, BODY), Err(EnvelopeError::Missing { attribute, .. }) if attribute == name)
        );
    }
    let with = |index: usize, value: &str| {
        let mut headers = headers("ce-", "k");
        value.clone_into(&mut headers[index].1);
        Envelope::from_headers(headers, BODY)
    };
    for index in [0, 2, 4] {
        assert!(matches!(
            with(index, "-1"),
            Err(EnvelopeError::Invalid { .. })
        ));
    }
    assert_eq!(
        with(2, "9").unwrap().decode::<Noted>().unwrap_err().kind(),
        DecodeErrorKind::NewerVersion
    );
    assert!(matches!(
        Envelope::from_headers([("é€", [0xff])], b""),
        Err(EnvelopeError::Missing { .. })
    ));
    assert!(matches!(
        Envelope::from_json(b"[1]"),
        Err(EnvelopeError::NotJson)
    ));
}
