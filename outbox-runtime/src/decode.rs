//! The one decoder: it parses a payload into its own version's struct, and then runs the upcasters.

use crate::decode_error::DecodeError;

/// Reads stored events. Every [`OutboxEvent`](trait@crate::OutboxEvent) and every [`EventSet`](crate::EventSet) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot decode events",
    label = "derive `OutboxEvent` on a struct, or `EventSet` on an enum"
)]
pub trait Decode: Sized {
    /// Reads a payload of this or any earlier version, and upcasts it.
    fn decode(event_type: &str, version: u32, payload: &[u8]) -> Result<Self, DecodeError>;
}

#[doc(hidden)]
pub fn unknown_type<T>(event_type: &str, version: u32, _payload: &[u8]) -> Result<T, DecodeError> {
    Err(DecodeError::unknown_type(event_type, version))
}
