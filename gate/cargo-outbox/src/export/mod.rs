//! From the committed contracts to what their consumers need. This module has no I/O.

mod asyncapi;
mod catalogue;
mod html;
mod json_schema;
mod names;
mod python;
mod reading;
mod rust;
mod shared;
mod tolerance;
mod types;
mod typescript;
mod variants;

use std::collections::BTreeMap;

pub use catalogue::{Catalogue, Settings};
pub use names::mark_of;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Target {
    /// events.rs, with structs that are only read
    Rust,
    /// events.ts, with types and a reader
    Typescript,
    /// events.py, with pydantic 2 models and a reader
    Python,
    /// NAME/vN.json, with what a reader should accept
    JsonSchema,
    /// asyncapi.json
    Asyncapi,
    /// index.html, a catalogue
    Html,
}

impl Target {
    pub fn names_consumers(self) -> bool {
        matches!(self, Self::Asyncapi | Self::Html)
    }

    /// Each file's text, by its path within the output folder.
    pub fn files(self, catalogue: &Catalogue) -> BTreeMap<String, String> {
        let (name, render): (_, fn(&Catalogue, &str) -> String) = match self {
            Self::Rust => ("events.rs", rust::render),
            Self::Typescript => ("events.ts", typescript::render),
            Self::Python => ("events.py", python::render),
            Self::JsonSchema => return json_schema::files(catalogue),
            Self::Asyncapi => ("asyncapi.json", asyncapi::render),
            Self::Html => ("index.html", html::render),
        };
        BTreeMap::from([(name.to_owned(), render(catalogue, &mark_of(name)))])
    }
}
