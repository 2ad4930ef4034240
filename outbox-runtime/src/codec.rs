//! An event's serde and schemars impls. Generated code reaches each through one of these traits, at one place, so
//! that a missing derive is one error that names it.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::decode_error::DecodeError;
use crate::finite;

#[diagnostic::on_unimplemented(
    message = "the event `{Self}` lacks `Serialize`",
    label = "add `#[derive(serde::Serialize)]`"
)]
pub trait Serializes {
    fn write(&self) -> serde_json::Result<String>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Serializes for T {
    fn write(&self) -> serde_json::Result<String> {
        let json = serde_json::to_string(self)?;
        if json.contains("null") {
            finite::check(self)?;
        }
        Ok(json)
    }
}

#[diagnostic::on_unimplemented(
    message = "the event `{Self}` lacks `Deserialize`",
    label = "add `#[derive(serde::Deserialize)]`"
)]
pub trait Deserializes: Sized {
    fn read(event_type: &str, version: u32, payload: &[u8]) -> Result<Self, DecodeError>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> Deserializes for T {
    fn read(event_type: &str, version: u32, payload: &[u8]) -> Result<Self, DecodeError> {
        serde_json::from_slice(payload).map_err(|error| {
            // Tracking the path slows parsing, so only a payload that has failed is parsed with it.
            let tracked = serde_path_to_error::deserialize::<_, T>(
                &mut serde_json::Deserializer::from_slice(payload),
            )
            .err();
            DecodeError::malformed(
                event_type,
                version,
                tracked.as_ref().map(serde_path_to_error::Error::path),
                &error,
            )
        })
    }
}

#[diagnostic::on_unimplemented(
    message = "the event `{Self}` lacks `JsonSchema`",
    label = "add `#[derive(schemars::JsonSchema)]`, from schemars 1"
)]
pub trait HasSchema {
    fn describe(settings: SchemaSettings) -> Schema;
}

#[diagnostic::do_not_recommend]
impl<T: JsonSchema> HasSchema for T {
    fn describe(settings: SchemaSettings) -> Schema {
        settings.into_generator().into_root_schema_for::<T>()
    }
}

/// What an event that is a unit struct is on the wire. serde would write `null`, which could never gain a field.
#[derive(Serialize, Deserialize)]
pub struct NoFields {}

impl NoFields {
    /// Takes the schema of the unit struct, for its name and its description.
    pub fn describe(mut unit: Schema) -> Schema {
        unit.insert("type".to_owned(), "object".into());
        unit
    }
}
