//! Which items of the source an event leads to, by the names that they mention.

use std::collections::{BTreeSet, HashMap};

use super::item::{Item, Kind};
use super::tokens::{Token, words};

/// The traits through which a type may be read or written.
const CONVERSIONS: [&str; 11] = [
    "AsRef",
    "Deserialize",
    "DeserializeAs",
    "Display",
    "From",
    "FromStr",
    "Into",
    "Serialize",
    "SerializeAs",
    "TryFrom",
    "Visitor",
];

#[derive(Default)]
pub(super) struct Index {
    pub items: Vec<Item>,
    definitions: HashMap<String, Vec<usize>>,
    /// The impls and macro calls, by each name that may bring them in.
    others: HashMap<String, Vec<usize>>,
    /// By each name that `use … as` gives, the name that it stands for.
    renamed: HashMap<String, Vec<String>>,
}

impl Index {
    pub fn new(items: Vec<Item>) -> Self {
        let mut index = Self::default();
        for (number, item) in items.iter().enumerate() {
            if let Some(name) = item.name() {
                index
                    .definitions
                    .entry(name.to_owned())
                    .or_default()
                    .push(number);
            }
        }
        for (number, item) in items.iter().enumerate() {
            let names = match &item.kind {
                Kind::Impl { of, on } => [&of[..], on].concat(),
                // A macro may define the type that it is given, or one that its own body names.
                Kind::Call(name) => {
                    let bodies = index.definitions.get(name).into_iter().flatten();
                    let defined = bodies.flat_map(|body| types_in(&items[*body].tokens));
                    let given =
                        words(&item.tokens).filter(|word| word.starts_with(char::is_uppercase));
                    given.chain(defined).map(str::to_owned).collect()
                }
                _ => Vec::new(),
            };
            for name in BTreeSet::from_iter(names) {
                index.others.entry(name).or_default().push(number);
            }
            for three in item
                .tokens
                .windows(3)
                .filter(|_| matches!(item.kind, Kind::Scope))
            {
                if let [Some(real), Some("as"), Some(name)] = [0, 1, 2].map(|at| three[at].word()) {
                    index
                        .renamed
                        .entry(name.to_owned())
                        .or_default()
                        .push(real.to_owned());
                }
            }
        }
        Self { items, ..index }
    }

    pub fn defining(&self, name: &str) -> impl Iterator<Item = &Item> {
        self.definitions
            .get(name)
            .into_iter()
            .flatten()
            .map(|number| &self.items[*number])
    }

    /// The definitions that `root` leads to, and the conversions of those that serde does not simply derive.
    pub fn reading(&self, root: &str) -> Vec<&Item> {
        let is_converted = |item: &Item| {
            let says = |name| item.mentions.contains(name);
            !says("Deserialize") || ["from", "try_from", "remote"].into_iter().any(says)
        };
        self.walk([root], |name, item| match &item.kind {
            Kind::Impl { of, .. } => {
                of.iter().any(|word| CONVERSIONS.contains(&word.as_str()))
                    && self.defining(name).any(is_converted)
            }
            Kind::Call(called)
                if self
                    .defining(called)
                    .any(|body| types_in(&body.tokens).any(|defined| defined == name)) =>
            {
                true
            }
            _ => {
                self.defining(name).next().is_none() && !is_common(name)
                    || self.defining(name).any(is_converted)
            }
        })
    }

    /// All that code which starts at these names could run or depend on. It may be more, and is never less.
    pub fn all_from<'a>(&'a self, roots: impl IntoIterator<Item = &'a str>) -> Vec<&'a Item> {
        self.walk(roots, |name, item| matches!(&item.kind, Kind::Impl { on, .. } if self.is_type(name) && on.iter().any(|own| own == name)))
    }

    /// Those that no name need lead to: imports, macro calls, and impls for types from elsewhere.
    pub fn ambient(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| match &item.kind {
            Kind::Impl { on, .. } => !on.iter().any(|name| self.is_type(name)),
            Kind::Call(_) | Kind::Scope => true,
            Kind::Type(_) | Kind::Named(_) => false,
        })
    }

    /// An impl for an alias is one for another type.
    fn is_type(&self, name: &str) -> bool {
        let is_own = |item: &Item| {
            matches!(item.kind, Kind::Type(_)) && types_in(&item.tokens).next().is_some()
        };
        !self.renamed.contains_key(name)
            && self.defining(name).next().is_some()
            && self.defining(name).all(is_own)
    }

    /// `follows` says whether a name brings in an impl or a macro call that has it.
    fn walk(
        &self,
        roots: impl IntoIterator<Item = impl AsRef<str>>,
        follows: impl Fn(&str, &Item) -> bool,
    ) -> Vec<&Item> {
        let mut pending: Vec<String> = roots
            .into_iter()
            .map(|root| root.as_ref().to_owned())
            .collect();
        let (mut seen, mut reached) = (BTreeSet::new(), BTreeSet::new());
        while let Some(name) = pending.pop() {
            let others = self
                .others
                .get(&name)
                .into_iter()
                .flatten()
                .filter(|number| follows(&name, &self.items[**number]));
            let numbers = self
                .definitions
                .get(&name)
                .into_iter()
                .flatten()
                .chain(others);
            let mentions = numbers
                .filter(|number| reached.insert(**number))
                .flat_map(|number| &self.items[*number].mentions);
            let names = mentions.chain(self.renamed.get(&name).into_iter().flatten());
            pending.extend(names.filter(|name| seen.insert(*name)).cloned());
        }
        reached
            .into_iter()
            .map(|number| &self.items[number])
            .collect()
    }
}

/// Nearly every call of a macro that defines a type mentions these, and they say nothing about which type.
fn is_common(name: &str) -> bool {
    [
        "Serialize",
        "Deserialize",
        "JsonSchema",
        "OutboxEvent",
        "Debug",
        "Clone",
        "String",
        "Option",
        "Vec",
        "Self",
    ]
    .contains(&name)
}

/// The structs and enums that these tokens define.
fn types_in(tokens: &[Token]) -> impl Iterator<Item = &str> {
    tokens
        .windows(2)
        .filter(|two| matches!(two[0].word(), Some("struct" | "enum")))
        .filter_map(|two| two[1].word())
}

#[cfg(test)]
mod tests {
    use super::{Index, Item, Token};

    fn literals(items: Vec<&Item>) -> Vec<&str> {
        let tokens = items.into_iter().flat_map(|item| &item.tokens);
        tokens
            .filter_map(|token| {
                if let Token::Text(text) = token {
                    Some(text.as_str())
                } else {
                    None
                }
            })
            .collect()
    }

    #[test]
    fn only_what_an_event_leads_to_is_reached() {
        let index = Index::new(crate::discover::item::parse(
            "lib.rs",
            r#"mod inner {
                use self::listed as renamed;
                #[derive(Deserialize)] pub struct Paid { currency: Currency }
                impl From<Row> for Paid { fn from(_: Row) -> Self { parse("row") } }
                #[derive(Deserialize)] #[serde(try_from = "String")] pub(crate) struct Currency(u8);
                impl TryFrom<String> for Currency { fn try_from(text: String) -> R { Self::known(text, '{') } }
                impl Currency { const fn known() { [renamed(), "direct"] } fn label() { "label" } }
                fn listed() { "listed" }
            }
            fn main() { println!("unrelated }") }"#,
        ));
        assert_eq!(
            literals(index.reading("Paid")),
            ["String", "direct", "listed"]
        );
        assert_eq!(
            literals(index.all_from(["Paid"])),
            ["row", "String", "direct", "listed"]
        );
    }
}
