//! Converts an earlier version of an event to the next.

use std::fmt::Display;

use crate::contract::OutboxEvent;
use crate::decode_error::DecodeError;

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
    convert(decode(version, payload)?).map_err(|detail| {
        DecodeError::upcast(
            E::EVENT_TYPE,
            version,
            (previous_version, E::VERSION),
            detail,
        )
    })
}
