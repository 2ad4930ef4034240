//! Users' text as Rust's identifiers, attributes and comments.

use crate::export::names::{Scope, pascal_case, snake_case};
use crate::report::printable;

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn for gen \
    if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type typeof unsafe \
    unsized use virtual where while yield";

/// A distinct identifier for each name.
pub fn field_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let wish = |name| match snake_case(name) {
        own if !own.starts_with(|first: char| first.is_ascii_alphabetic()) => {
            (name, format!("field_{own}"))
        }
        // These have no raw form.
        own if ["crate", "self", "super"].contains(&own.as_str()) => (name, own + "_"),
        own => (name, own),
    };
    let raw = |name: String| {
        if KEYWORDS.split_whitespace().any(|word| word == name) {
            format!("r#{name}")
        } else {
            name
        }
    };
    Scope::default()
        .claim_all(names.map(wish))
        .into_iter()
        .map(raw)
        .collect()
}

/// A distinct identifier for each name.
pub fn variant_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let wish = |name: &'a str| {
        let is_shouted = !name.contains(char::is_lowercase);
        match pascal_case(&if is_shouted {
            name.to_ascii_lowercase()
        } else {
            name.to_owned()
        }) {
            own if own == "Self" || !own.starts_with(|first: char| first.is_ascii_alphabetic()) => {
                (name, format!("Is{own}"))
            }
            own => (name, own),
        }
    };
    Scope::default().claim_all(names.map(wish))
}

/// serde's settings that give `identifier` its names on the wire.
pub fn renaming(identifier: &str, name: &str, aliases: &[String]) -> Vec<String> {
    let rename =
        (identifier.trim_start_matches("r#") != name).then(|| format!("rename = {name:?}"));
    rename
        .into_iter()
        .chain(aliases.iter().map(|alias| format!("alias = {alias:?}")))
        .collect()
}

/// The lines above an item, a field or a variant.
pub fn heading(doc: &str, serde: &[String]) -> String {
    let attribute = (!serde.is_empty()).then(|| format!("#[serde({})]\n", serde.join(", ")));
    comment(doc) + &attribute.unwrap_or_default()
}

pub fn indented(text: &str) -> String {
    text.lines().flat_map(|line| ["    ", line, "\n"]).collect()
}

/// `cargo test` would run a fenced or indented block, and rustdoc would take a tag as HTML.
fn comment(doc: &str) -> String {
    let line = |line: &str| {
        let words = line.split_whitespace().collect::<Vec<_>>().join(" ");
        let inert = printable(&words)
            .replace("```", r"\`\`\`")
            .replace("~~~", r"\~\~\~")
            .replace('<', "&lt;");
        format!("/// {inert}\n")
    };
    doc.lines().map(line).collect()
}
