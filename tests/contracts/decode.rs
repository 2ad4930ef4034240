use outbox_runtime::DecodeErrorKind::{
    Malformed, NewerVersion, RetiredVersion, UnknownType, UpcastFailed,
};
use outbox_runtime::{Decode, DecodeError};

use crate::events::{Placed, Shop, noted, placed};

fn decode(event_type: &str, version: u32, payload: &str) -> Result<Shop, DecodeError> {
    Shop::decode(event_type, version, payload.as_bytes())
}

#[test]
fn every_version_arrives_as_the_newest() {
    for (version, payload) in [
        (2, r#"{"order":"o","dollars":3}"#),
        (3, r#"{"order":"o","cents":300}"#),
        (5, r#"{"order":"o","lines":[{"cents":300}]}"#),
    ] {
        assert_eq!(
            decode("OrderPlaced", version, payload).unwrap(),
            Shop::Placed(placed("o", 300))
        );
        assert_eq!(
            Placed::decode("OrderPlaced", version, payload.as_bytes()).unwrap(),
            placed("o", 300)
        );
    }
    assert_eq!(
        decode("Noted", 1, r#"{"key":"k","text":"t"}"#).unwrap(),
        Shop::Noted(noted("k", "t"))
    );
}

#[test]
fn the_five_kinds_are_told_apart() {
    assert_eq!(decode("Refunded", 1, "{}").unwrap_err().kind(), UnknownType);
    assert_eq!(
        Placed::decode("Noted", 5, b"{}").unwrap_err().kind(),
        UnknownType
    );
    assert_eq!(
        decode("OrderPlaced", 6, "{}").unwrap_err().kind(),
        NewerVersion
    );
    for gone in [0, 1, 4] {
        assert_eq!(
            decode("OrderPlaced", gone, "{}").unwrap_err().kind(),
            RetiredVersion
        );
    }
    let malformed = decode(
        "OrderPlaced",
        5,
        r#"{"order":"o","lines":[{"cents":1},{"cents":-1}]}"#,
    )
    .unwrap_err();
    assert_eq!(
        (malformed.kind(), malformed.path()),
        (Malformed, Some("/lines/1/cents"))
    );
    assert_eq!(
        decode("Noted", 1, r#"{"key":"k","text":""} trailing"#)
            .unwrap_err()
            .kind(),
        Malformed
    );
    let upcast = decode("OrderPlaced", 2, r#"{"order":"o","dollars":-3}"#).unwrap_err();
    assert_eq!(
        (upcast.kind(), upcast.step(), upcast.version()),
        (UpcastFailed, Some((2, 3)), 2)
    );
    assert!(
        upcast.to_string().contains("the total is negative"),
        "{upcast}"
    );
}

#[test]
fn errors_do_not_quote_the_payload() {
    let error = decode(
        "OrderPlaced",
        3,
        r#"{"order":"o","cents":"secret, expected secret"}"#,
    )
    .unwrap_err();
    assert!(!format!("{error} {error:?}").contains("secret"), "{error}");
    assert!(
        error
            .to_string()
            .contains("at /cents: invalid type, expected u64"),
        "{error}"
    );
    assert!(error.detail().unwrap().contains("secret"));
    assert!(
        !decode("a\x1b[2Jb", 1, "")
            .unwrap_err()
            .to_string()
            .contains('\x1b')
    );
}

#[test]
fn damaged_payloads_are_errors_and_never_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..5000 {
        let mut payload =
            br#"{"order":"o\u00e9","dollars":3,"cents":1e2,"lines":[{"cents":300}]}"#.to_vec();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..payload.len());
            payload[at] = random.u8(..);
        }
        refused += usize::from(Shop::decode("OrderPlaced", random.u32(2..6), &payload).is_err());
    }
    assert!(refused > 4000, "{refused}");
    let deep = format!(r#"{{"order":"o","lines":{}"#, "[".repeat(1_000_000));
    assert_eq!(
        decode("OrderPlaced", 5, &deep).unwrap_err().kind(),
        Malformed
    );
}
