//! Events to rows and back, through the one decoder, with the keys that their personal data needs.

use outbox_runtime::__private::Driver;
use outbox_runtime::{Decode, DecodeError, Events, Row};

use super::keyring::Keyring;
use super::keys::Keys;
use crate::database::events::Payload;
use crate::error::Error;
use crate::recorded::Stored;

/// Serializes events, with their personal data encrypted.
pub(crate) async fn encode<E: Events + Sync>(
    keys: &Keys,
    driver: &mut dyn Driver,
    events: &[E],
) -> Result<Vec<Row>, Error> {
    let rows = Keyring::default()
        .run(keys, driver, || {
            events.iter().map(E::__to_row).collect::<Vec<_>>()
        })
        .await?;
    Ok(rows.into_iter().collect::<Result<_, _>>()?)
}

/// Decodes each event, with its personal data decrypted or erased.
pub(crate) async fn decode<E: Decode + Send>(
    events: &[Stored],
    keyring: &mut Keyring,
    keys: &Keys,
    driver: &mut dyn Driver,
) -> Result<Vec<Result<E, DecodeError>>, Error> {
    let one = |event: &Stored| {
        E::decode(
            &event.event_type,
            event.recorded.version,
            event.payload.as_bytes(),
        )
    };
    keyring
        .run(keys, driver, || events.iter().map(one).collect())
        .await
}

/// As [`decode`]. `None` if one is unreadable.
pub(crate) async fn decode_payloads<E: Decode + Send>(
    payloads: &[Payload<'_>],
    keyring: &mut Keyring,
    keys: &Keys,
    driver: &mut dyn Driver,
) -> Result<Option<Vec<E>>, Error> {
    let one = |payload: &Payload| {
        E::decode(payload.event_type, payload.version, payload.json.as_bytes()).ok()
    };
    // It goes on past a failure, so that one round finds all the keys that are needed.
    let decoded = keyring
        .run(keys, driver, || {
            payloads.iter().map(one).collect::<Vec<_>>()
        })
        .await?;
    Ok(decoded.into_iter().collect())
}
