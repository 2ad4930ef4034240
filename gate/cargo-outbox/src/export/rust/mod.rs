//! `events.rs`: a struct for each version, which is only read, and a set of them all.

mod items;
mod layout;
mod text;

use std::fmt::Write;

use self::items::Items;
use self::layout::Types;
use self::text::variant_names;
use super::catalogue::{Catalogue, Version};
use super::shared;

const DECIMAL: &str = "\
/// A decimal number, with every digit that was written. Parse `to_string()` as your own decimal type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Decimal {
    Text(String),
    Number(f64),
}

impl std::fmt::Display for Decimal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => text.fmt(f),
            Self::Number(number) => number.fmt(f),
        }
    }
}";

pub fn render(catalogue: &Catalogue, mark: &str) -> String {
    let shared = shared::definitions(catalogue);
    let types = Types::new(shared.iter().flatten());
    let mut items = Items::new(&types);
    let sets = sets(catalogue, &mut items);
    catalogue
        .versions
        .iter()
        .for_each(|version| items.event(version));
    let decimal = items.uses_decimal.then(|| DECIMAL.to_owned());
    let crates = items.crates.iter().copied().collect::<Vec<_>>().join(", ");

    // The module carries the attributes, so that the file works with `mod` and with `include!`.
    let mut out = format!(
        "// {mark}
// It needs these crates: {crates}.

#[allow(unused_imports)]
pub use self::exported::*;

#[rustfmt::skip]
#[allow(dead_code, missing_docs, nonstandard_style, clippy::all, clippy::pedantic, clippy::nursery, rustdoc::all)]
mod exported {{
    use outbox_runtime::{{EventSet, OutboxEvent}};
    use schemars::JsonSchema;
    use serde::{{Deserialize, Serialize}};
"
    );
    for item in sets.into_iter().chain(items.written).chain(decimal) {
        out.push('\n');
        for line in item.lines() {
            // Writing to a string cannot fail.
            let _ = writeln!(out, "{}", format!("    {line}").trim_end());
        }
    }
    out + "}\n"
}

/// The set `Event`, and for each event with several versions a set of those.
fn sets(catalogue: &Catalogue, items: &mut Items) -> Vec<String> {
    let derive = "#[derive(Clone, Debug, PartialEq, EventSet)]";
    let (mut sets, mut variants) = (Vec::new(), String::new());
    let names = variant_names(
        catalogue
            .events()
            .map(|versions| versions[0].metadata.name.as_str()),
    );
    for (versions, name) in catalogue.events().zip(names) {
        let held = if let [only] = versions {
            only.root.clone()
        } else {
            let set = items.claim(&format!("Any{name}"));
            let variant = |one: &Version| format!("    V{}({}),\n", one.metadata.version, one.root);
            sets.push(format!(
                "/// The newest version that a message holds. Upcasts are the producer's own code, so none is run.\n\
                 {derive}\n#[outbox(versions)]\npub enum {set} {{\n{}}}",
                versions.iter().map(variant).collect::<String>()
            ));
            set
        };
        variants.extend(["    ", &name, "(", &held, "),\n"]);
    }
    sets.insert(0, format!("/// Every event of this file, for a handler's `type Event`.\n{derive}\npub enum Event {{\n{variants}}}"));
    sets
}
