//! The one decoder: it parses a payload into its own version's struct, and then runs the upcasters.

use std::fmt::Display;

use crate::{DecodeError, OutboxEvent};

/// Reads stored events. Every [`OutboxEvent`] and every [`EventSet`](crate::EventSet) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot decode events",
    label = "derive `OutboxEvent` on a struct, or `EventSet` on an enum"
)]
pub trait Decode: Sized {
    /// Reads a payload of this or any earlier version, and upcasts it.
    fn decode(event_type: &str, version: u32, payload: &[u8]) -> Result<Self, DecodeError>;
}

#[diagnostic::do_not_recommend]
impl<E: OutboxEvent> Decode for E {
    fn decode(event_type: &str, version: u32, payload: &[u8]) -> Result<Self, DecodeError> {
        if event_type == E::EVENT_TYPE {
            E::__decode(version, payload)
        } else {
            unknown_type(event_type, version, payload)
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Previous}` does not convert to `{Self}`",
    label = "write `impl From<{Previous}> for {Self}`",
    note = "if the upcast can fail, write `TryFrom` with an error that implements `Display`"
)]
#[doc(hidden)]
pub trait UpcastFrom<Previous>: Sized {
    fn upcast_from(previous: Previous) -> Result<Self, String>;
}

#[diagnostic::do_not_recommend]
impl<Previous, E: TryFrom<Previous, Error: Display>> UpcastFrom<Previous> for E {
    fn upcast_from(previous: Previous) -> Result<Self, String> {
        E::try_from(previous).map_err(|error| error.to_string())
    }
}

#[doc(hidden)]
pub fn unknown_type<T>(event_type: &str, version: u32, _payload: &[u8]) -> Result<T, DecodeError> {
    Err(DecodeError::unknown_type(event_type, version))
}

#[doc(hidden)]
pub fn upcast<Previous, E: OutboxEvent>(
    decode: impl FnOnce(u32, &[u8]) -> Result<Previous, DecodeError>,
    previous_version: u32,
    convert: impl FnOnce(Previous) -> Result<E, String>,
    version: u32,
    payload: &[u8],
) -> Result<E, DecodeError> {
    if version > previous_version {
        return Err(DecodeError::retired(E::EVENT_TYPE, version));
    }
    convert(decode(version, payload)?)
        .map_err(|detail| DecodeError::upcast(E::EVENT_TYPE, version, (previous_version, E::VERSION), detail))
}

pub(crate) fn version<E: OutboxEvent>(version: u32, payload: &[u8]) -> Result<E, DecodeError> {
    match version.cmp(&E::VERSION) {
        std::cmp::Ordering::Equal => E::__read(payload),
        std::cmp::Ordering::Less => E::__decode_earlier(version, payload),
        std::cmp::Ordering::Greater => Err(DecodeError::newer(E::EVENT_TYPE, version, E::VERSION)),
    }
}
