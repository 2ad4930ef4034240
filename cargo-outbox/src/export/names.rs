//! Users' text as identifiers and string literals.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use crate::report::printable;

/// Gives each name out once. A second taker gets `Name_2`.
#[derive(Default)]
pub struct Scope {
    taken: HashSet<String>,
    takers: HashMap<String, usize>,
}

impl Scope {
    pub fn claim(&mut self, wanted: &str) -> String {
        let (mut name, takers) = (wanted.to_owned(), self.takers.entry(wanted.to_owned()));
        let takers = takers.or_insert(1);
        while !self.taken.insert(name.clone()) {
            *takers += 1;
            name = format!("{wanted}_{takers}");
        }
        name
    }

    /// Takes each text with the name that it wants. One that needs no change keeps its name whatever the others are.
    pub fn claim_all<'a>(
        &mut self,
        wishes: impl IntoIterator<Item = (&'a str, String)>,
    ) -> Vec<String> {
        let mut wishes: Vec<_> = wishes.into_iter().enumerate().collect();
        wishes.sort_by_key(|(_, (text, wanted))| !wanted.starts_with(text));
        let claim = |(index, (_, wanted)): (usize, (&str, String))| (index, self.claim(&wanted));
        let mut names: Vec<_> = wishes.into_iter().map(claim).collect();
        names.sort();
        names.into_iter().map(|(_, name)| name).collect()
    }
}

/// `order.placed` gives `OrderPlaced`. It may be empty, or begin with a digit.
pub fn pascal_case(text: &str) -> String {
    let mut name = String::new();
    for word in ascii(text).split('_').filter(|word| !word.is_empty()) {
        let (first, rest) = word.split_at(1);
        name.extend([&first.to_ascii_uppercase(), rest]);
    }
    name
}

/// `orderID` gives `order_id`. It may be empty, or begin with a digit.
pub fn snake_case(text: &str) -> String {
    let (mut name, mut last) = (String::new(), '_');
    for letter in ascii(text).chars() {
        if letter.is_ascii_uppercase() && (last.is_ascii_lowercase() || last.is_ascii_digit()) {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
        last = letter;
    }
    name.trim_matches('_').to_owned()
}

/// A literal that TypeScript and Python both read as this text.
pub fn quoted(text: &str) -> String {
    printable(&serde_json::Value::from(text).to_string())
}

/// Languages disagree on the other letters, so those become their code points.
fn ascii(text: &str) -> String {
    let mut out = String::new();
    for letter in text.chars() {
        if letter.is_ascii_alphanumeric() {
            out.push(letter);
        } else if letter.is_ascii() {
            out.push('_');
        } else {
            let _ = write!(out, "u{:04x}", u32::from(letter));
        }
    }
    out
}
