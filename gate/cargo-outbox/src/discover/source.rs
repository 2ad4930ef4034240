//! What the workspace's source says. That is only ever a hint: a name to try on the real code, a line to point at, a
//! warning, or that an event's code has not changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::item::{self, Field, Item, Kind};
use super::location::{Location, tidy_path};
use super::reach::Index;
use super::tokens::{Token, attributes, flatten, has_word, settings, words};

/// How many words after its attribute the name of a skipped field may come.
const SKIP_REACH: usize = 40;
/// Code that mentions one of these may answer otherwise in its next run.
const OUTSIDE: [&str; 9] = [
    "env",
    "fs",
    "File",
    "OpenOptions",
    "process",
    "net",
    "TcpStream",
    "extern",
    "link",
];

pub struct Sources {
    index: Index,
    /// Each `key = "value"`, also of the dependencies that could define a part of an event.
    settings: BTreeMap<String, BTreeSet<String>>,
    skipped: BTreeSet<String>,
    /// For each feature that not every build has, how a sentence about it starts.
    uneven_features: BTreeMap<String, String>,
    /// Of what any event's code may depend on. `None` if that may look outside the program.
    ambient: Option<Sha256>,
}

pub struct Vocabulary {
    /// What a hand-written parser may compare a string with.
    pub literals: BTreeSet<String>,
    /// What a default may be.
    pub numbers: Vec<serde_json::Number>,
    /// What a field may be called.
    pub fields: BTreeSet<String>,
}

impl Sources {
    /// `own` are the workspace's files, and `others` those of dependencies.
    pub(super) fn read(
        root: &Path,
        own: &BTreeSet<&String>,
        others: &BTreeSet<&String>,
        uneven_features: BTreeMap<String, String>,
    ) -> Self {
        let read = |file: &String| fs::read_to_string(root.join(file)).ok();
        let files: BTreeMap<_, _> = own
            .iter()
            .filter_map(|file| Some((tidy_path(file), read(file)?)))
            .collect();
        let index = Index::new(
            files
                .iter()
                .flat_map(|(file, text)| item::parse(file, text))
                .collect(),
        );
        let foreign = others
            .iter()
            .filter_map(|file| read(file))
            .filter(|text| text.contains("JsonSchema") && text.contains("#[serde("));
        let foreign: Vec<_> = foreign
            .filter_map(|text| text.parse().ok().map(flatten))
            .collect();
        let (mut all_settings, mut skipped) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
        for tokens in index.items.iter().map(|item| &item.tokens).chain(&foreign) {
            for (key, value) in settings(tokens).filter(|(key, _)| *key != "doc") {
                all_settings
                    .entry(key.to_owned())
                    .or_default()
                    .insert(value.to_owned());
            }
            let skipping = attributes(tokens).filter(|(inside, _)| {
                has_word(inside, "schemars") && words(inside).any(|word| word.contains("skip"))
            });
            skipped.extend(
                skipping
                    .flat_map(|(_, rest)| words(rest).take(SKIP_REACH))
                    .flat_map(spellings),
            );
        }
        // An import runs no code, and the items that it names are reached by those names.
        let calls: Vec<_> = index
            .ambient()
            .filter(|item| !matches!(item.kind, Kind::Scope))
            .collect();
        let called = index.all_from(
            calls
                .iter()
                .flat_map(|item| &item.mentions)
                .map(String::as_str),
        );
        let imports = index
            .ambient()
            .filter(|item| matches!(item.kind, Kind::Scope));
        let ambient = digest(
            imports.fold(Sha256::new(), add_item),
            calls.into_iter().chain(called),
        );
        Self {
            index,
            settings: all_settings,
            skipped,
            uneven_features,
            ambient,
        }
    }

    /// Every `value` of `attribute = "value"`.
    pub fn values_of(&self, attribute: &str) -> BTreeSet<String> {
        self.settings.get(attribute).cloned().unwrap_or_default()
    }

    /// The words that follow a `schemars(skip)`, as each `rename_all` would spell them.
    pub fn skipped(&self) -> BTreeSet<String> {
        self.skipped.clone()
    }

    /// What could be a name in the workspace's code that reads the struct `event`.
    pub fn names(&self, event: &str) -> Vocabulary {
        let reached = self.index.reading(event);
        let tokens = || reached.iter().flat_map(|item| item.tokens.windows(2));
        let in_name = |letter: char| letter.is_alphanumeric() || "_-.:/".contains(letter);
        let texts = tokens().filter_map(|two| {
            if let Token::Text(text) = &two[1] {
                Some(text)
            } else {
                None
            }
        });
        let literals: BTreeSet<_> = texts
            .filter(|text| (1..=40).contains(&text.len()) && text.chars().all(in_name))
            .cloned()
            .collect();
        let declared = tokens()
            .filter(|two| two[1] == Token::Mark(':'))
            .filter_map(|two| two[0].word());
        let number = |token: &Token| match token {
            Token::Literal(text) => text
                .replace('_', "")
                .split(['u', 'i', 'f'])
                .next()?
                .parse()
                .ok(),
            _ => None,
        };
        Vocabulary {
            numbers: tokens().filter_map(|two| number(&two[1])).collect(),
            fields: declared
                .map(str::to_owned)
                .chain(literals.clone())
                .collect(),
            literals,
        }
    }

    /// Whether the event's code may ask for the time.
    pub fn reads_clock(&self, event: &str) -> bool {
        let is_clock = |name: &String| {
            name.split('_')
                .any(|word| ["now", "today", "elapsed"].contains(&word))
        };
        self.index
            .all_from([event])
            .iter()
            .any(|item| item.mentions.iter().any(is_clock))
    }

    /// Changes whenever the workspace's part of the event's code may have. `None` if that may look outside the program.
    pub fn fingerprint(&self, event: &str) -> Option<Sha256> {
        digest(self.ambient.clone()?, self.index.all_from([event]))
    }

    /// Each item that an event leads to and that not every build has alike, with how a sentence about it starts.
    pub fn conditions(&self, event: &str) -> Vec<(String, String)> {
        let condition = |attribute: &[Token]| {
            let shapes = ["serde", "serde_as", "schemars"]
                .iter()
                .any(|name| has_word(attribute, name));
            match attribute.first()?.word()? {
                "cfg" => {}
                "cfg_attr" if shapes => {}
                _ => return None,
            }
            let mut features = settings(attribute).filter(|(key, _)| *key == "feature");
            let feature = features.find_map(|(_, name)| self.uneven_features.get(name).cloned());
            has_word(attribute, "test")
                .then(|| "`cfg(test)`".to_owned())
                .or(feature)
        };
        let changed = |item: &Item| {
            let condition = attributes(&item.tokens).find_map(|(inside, _)| condition(inside))?;
            Some((item.name().unwrap_or(event).to_owned(), condition))
        };
        self.index
            .reading(event)
            .into_iter()
            .filter_map(changed)
            .collect()
    }

    /// The line of what a pointer into an event's schema describes, or failing that of the event.
    pub fn locate(&self, event: &Location, pointer: &str) -> Location {
        let names: Vec<_> = pointer.split('/').collect();
        let owner = match names[..] {
            // schemars numbers the second type of one name.
            ["", "$defs", name, ..] => [
                name,
                name.trim_end_matches(|letter: char| letter.is_ascii_digit()),
            ]
            .iter()
            .find_map(|name| self.type_named(name, event)),
            _ => None,
        };
        let Some(owner) = owner.or_else(|| self.type_at(event)) else {
            return event.clone();
        };
        let field = names
            .windows(2)
            .rfind(|pair| pair[0] == "properties")
            .and_then(|pair| field_of(owner, pair[1]));
        Location {
            line: field.map_or(owner.location.line, |field| field.line),
            ..owner.location.clone()
        }
    }

    /// The type that an event flattens, if the field seems to come from there. A schema does not show it.
    pub fn flattened_owner(&self, event: &Location, field: &str) -> Option<String> {
        let own = self
            .type_at(event)
            .filter(|own| field_of(own, field).is_none())?;
        let has_field = |name: &&String| {
            self.type_named(name, event)
                .is_some_and(|owner| field_of(owner, field).is_some())
        };
        own.fields
            .iter()
            .filter_map(|field| field.flattened.as_ref())
            .min_by_key(|name| !has_field(name))
            .cloned()
    }

    pub fn definition(&self, name: &str, near: &Location) -> Option<Location> {
        self.type_named(name, near)
            .map(|item| item.location.clone())
    }

    fn type_named(&self, name: &str, near: &Location) -> Option<&Item> {
        let types = self
            .index
            .defining(name)
            .filter(|item| matches!(item.kind, Kind::Type(_)));
        types.min_by_key(|item| {
            (
                item.location.file != near.file,
                item.location.line.abs_diff(near.line),
            )
        })
    }

    fn type_at(&self, location: &Location) -> Option<&Item> {
        self.index
            .items
            .iter()
            .find(|item| item.location == *location && matches!(item.kind, Kind::Type(_)))
    }
}

/// A name as it stays under every `rename_all`.
pub fn fold_case(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

fn field_of<'a>(owner: &'a Item, name: &str) -> Option<&'a Field> {
    owner.fields.iter().find(|field| {
        fold_case(&field.name) == fold_case(name)
            || field.spellings.iter().any(|other| other == name)
    })
}

fn digest<'a>(start: Sha256, items: impl IntoIterator<Item = &'a Item>) -> Option<Sha256> {
    let stays_inside = |item: &Item| !OUTSIDE.iter().any(|name| item.mentions.contains(*name));
    items.into_iter().try_fold(start, |hash, item| {
        stays_inside(item).then(|| add_item(hash, item))
    })
}

fn add_item(hash: Sha256, item: &Item) -> Sha256 {
    let start = hash.chain_update(&item.location.file).chain_update("\n");
    item.tokens.iter().fold(start, |hash, token| {
        hash.chain_update(token.spelling()).chain_update(" ")
    })
}

fn spellings(ident: &str) -> [String; 9] {
    let (mut snake, mut pascal, mut starts) = (String::new(), String::new(), true);
    for letter in ident.chars() {
        if letter.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
        if letter != '_' {
            pascal.push(if starts {
                letter.to_ascii_uppercase()
            } else {
                letter
            });
        }
        starts = letter == '_';
    }
    let mut letters = pascal.chars();
    let camel = letters
        .next()
        .map(|first| first.to_ascii_lowercase())
        .into_iter()
        .chain(letters)
        .collect();
    let kebab = snake.replace('_', "-");
    [
        ident.to_owned(),
        ident.to_ascii_lowercase(),
        ident.to_ascii_uppercase(),
        snake.to_ascii_uppercase(),
        kebab.to_ascii_uppercase(),
        snake,
        kebab,
        pascal,
        camel,
    ]
}
