//! Looks through Rust source as text. What it finds is only ever a hint: a name to try on the real code, a line to
//! point at, or a warning.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use outbox_contract::contract::EventVersion;

use super::cargo::{Workspace, can_hold_contracts};
use super::condition;
use super::event::Declaration;
use super::location::{Location, tidy_path};
use super::reach::{self, Item, words};
use crate::error::Result;
use crate::files;

/// How many words after its attribute the name of a skipped field may come.
const SKIP_REACH: usize = 40;

/// The source of every crate that could define a part of an event.
pub struct Sources {
    texts: BTreeMap<String, String>,
    /// The features that only the test build has.
    test_features: BTreeSet<String>,
}

pub struct Vocabulary {
    /// What a hand-written parser may compare a string with.
    pub literals: BTreeSet<String>,
    /// What a field may be called.
    pub fields: BTreeSet<String>,
}

impl Sources {
    pub(super) fn read<'a>(
        root: &Path,
        files: impl Iterator<Item = &'a String>,
        test_features: BTreeSet<String>,
    ) -> Self {
        let texts = files
            .filter_map(|file| Some((tidy_path(file), fs::read_to_string(root.join(file)).ok()?)));
        Self {
            texts: texts
                .filter(|(_, text)| text.contains("JsonSchema") || text.contains("serde"))
                .collect(),
            test_features,
        }
    }

    /// Every `value` of `attribute = "value"`.
    pub fn values_of(&self, attribute: &str) -> BTreeSet<String> {
        let after = self
            .texts
            .values()
            .flat_map(|text| text.split(attribute).skip(1));
        let quoted = after.filter_map(|rest| {
            rest.trim_start()
                .strip_prefix('=')?
                .trim_start()
                .strip_prefix('"')?
                .split_once('"')
        });
        quoted.map(|(value, _)| value.to_owned()).collect()
    }

    /// What could be a name in the workspace's code that reads the struct `event`.
    pub fn names(&self, event: &str) -> Vocabulary {
        let items = self.items();
        let reached = reach::from(event, &items);
        let in_name = |letter: char| letter.is_alphanumeric() || "_-.:/".contains(letter);
        let literals: BTreeSet<_> = reached
            .iter()
            .flat_map(|item| item.text.split('"'))
            .filter(|text| (1..=40).contains(&text.len()) && text.chars().all(in_name))
            .map(str::to_owned)
            .collect();
        let declared = reached
            .iter()
            .flat_map(|item| item.text.split(':'))
            .filter_map(|before| words(before).last());
        let fields = declared
            .map(str::to_owned)
            .chain(literals.clone())
            .collect();
        Vocabulary { literals, fields }
    }

    /// The words that follow a `schemars(skip)`, as each `rename_all` would spell them.
    pub fn skipped(&self) -> BTreeSet<String> {
        let attributes = self
            .texts
            .values()
            .flat_map(|text| text.split("schemars(").skip(1));
        let skipping = attributes.filter(|rest| {
            rest.split(')')
                .next()
                .is_some_and(|list| list.contains("skip"))
        });
        skipping
            .flat_map(|rest| words(rest).take(SKIP_REACH))
            .flat_map(spellings)
            .collect()
    }

    /// Each item that an event leads to and that a test build changes, with the condition that does so.
    pub fn test_conditions(&self, event: &str) -> Vec<(String, String)> {
        let items = self.items();
        let changed = |item: &Item| {
            let condition = condition::of_test_build(item.text, &self.test_features)?;
            Some((item.name().unwrap_or(event).to_owned(), condition))
        };
        reach::from(event, &items)
            .into_iter()
            .filter_map(changed)
            .collect()
    }

    /// The line of what a pointer into an event's schema describes, or failing that of the event.
    pub fn locate(&self, event: &Location, pointer: &str) -> Location {
        let names: Vec<_> = pointer.split('/').collect();
        let owner = match names[..] {
            ["", "$defs", name, ..] => self.definition(name, event).or_else(|| {
                self.definition(
                    name.trim_end_matches(|letter: char| letter.is_ascii_digit()),
                    event,
                )
            }),
            _ => None,
        };
        let owner = owner.unwrap_or_else(|| event.clone());
        let field = names
            .windows(2)
            .rev()
            .find(|pair| pair[0] == "properties")
            .map(|pair| pair[1]);
        let line = field.and_then(|field| {
            let lines = self
                .texts
                .get(&owner.file)?
                .lines()
                .enumerate()
                .skip(owner.line - 1);
            let mut body = lines.take_while(|(index, line)| {
                *index < owner.line
                    || !words(line).any(|word| word == "struct" || word == "enum")
                    || line.trim_start().starts_with("//")
            });
            let declares = |line: &str| {
                line.split(':').rev().skip(1).any(|before| {
                    words(before)
                        .last()
                        .is_some_and(|name| fold_case(name) == fold_case(field))
                })
            };
            body.find(|(_, line)| {
                !line.trim_start().starts_with("//")
                    && (declares(line) || line.contains(&format!("\"{field}\"")))
            })
        });
        Location {
            line: line.map_or(owner.line, |(index, _)| index + 1),
            ..owner
        }
    }

    /// The type that an event flattens, if the field seems to come from there. A schema does not show it.
    pub fn flattened_owner(&self, event: &Location, field: &str) -> Option<String> {
        let declares = |body: &str| {
            let mut names = body.split(':').filter_map(|before| words(before).last());
            names.any(|name| fold_case(name) == fold_case(field))
        };
        let body = self.body(event).filter(|body| !declares(body))?;
        let flattened = body.split("flatten").skip(1).filter_map(|rest| {
            let (_, declaration) = rest.split_once(']')?;
            words(declaration.split_once(':')?.1.split(',').next()?).last()
        });
        let has_field = |name: &&str| {
            let body = self.definition(name, event).and_then(|at| self.body(&at));
            body.is_some_and(|body| declares(&body))
        };
        flattened
            .min_by_key(|name| !has_field(name))
            .map(str::to_owned)
    }

    fn items(&self) -> Vec<Item<'_>> {
        let local = self
            .texts
            .iter()
            .filter(|(file, _)| Path::new(file).is_relative());
        local.flat_map(|(_, text)| reach::items(text)).collect()
    }

    /// The fields of the struct that begins at a line, without comments.
    fn body(&self, start: &Location) -> Option<String> {
        let lines = self.texts.get(&start.file)?.lines().skip(start.line - 1);
        let code: Vec<_> = lines.filter_map(|line| line.split("//").next()).collect();
        Some(
            code.join("\n")
                .split_once('{')?
                .1
                .split_once('}')?
                .0
                .to_owned(),
        )
    }

    pub fn definition(&self, name: &str, near: &Location) -> Option<Location> {
        let local = self
            .texts
            .iter()
            .filter(|(file, _)| Path::new(file).is_relative());
        self.texts
            .get_key_value(&near.file)
            .into_iter()
            .chain(local)
            .find_map(|(file, text)| {
                let index = text.lines().position(|line| {
                    ["struct", "enum"]
                        .iter()
                        .any(|keyword| word_after(line, keyword) == Some(name))
                })?;
                Some(Location {
                    file: file.clone(),
                    line: index + 1,
                })
            })
    }
}

/// A name as it stays under every `rename_all`.
pub fn fold_case(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// The structs of the members' libraries and binaries that seem to derive `OutboxEvent`.
pub fn derives(workspace: &Workspace) -> Result<Vec<Declaration>> {
    let mut paths = BTreeSet::new();
    for member in &workspace.members {
        for target in member
            .targets
            .iter()
            .filter(|target| can_hold_contracts(target))
        {
            let folder = target.src_path.with_file_name("").into_std_path_buf();
            // Beside the manifest lie the tests and the build's output too.
            if folder != member.manifest_path.as_std_path().with_file_name("") {
                paths.extend(
                    files::list(&folder, "rs")?
                        .into_iter()
                        .map(|file| folder.join(file)),
                );
            }
        }
    }
    let mut found = Vec::new();
    for path in paths {
        let text = fs::read_to_string(&path).unwrap_or_default();
        let file = tidy_path(
            &path
                .strip_prefix(&workspace.root)
                .unwrap_or(&path)
                .to_string_lossy(),
        );
        let (mut in_derive, mut derived) = (false, false);
        let mut attributes = String::new();
        for (index, line) in text
            .lines()
            .enumerate()
            .filter(|(_, line)| !line.trim_start().starts_with("//"))
        {
            in_derive |= line.contains("derive(") && !line.contains("\"#[");
            derived |=
                in_derive && words(line).any(|word| word == "OutboxEvent") && !line.contains("`#[");
            in_derive &= !line.contains(")]");
            if !derived {
                attributes.clear();
            }
            attributes.push_str(line);
            if let Some(name) = word_after(line, "struct")
                .filter(|_| std::mem::take(&mut derived) && !line.contains('$'))
            {
                found.push(Declaration {
                    id: declared_id(name, &std::mem::take(&mut attributes)),
                    ident: name.to_owned(),
                    location: Location {
                        file: file.clone(),
                        line: index + 1,
                    },
                });
            }
        }
    }
    Ok(found)
}

/// The name and version that the derive would give a struct.
fn declared_id(ident: &str, attributes: &str) -> EventVersion {
    let setting = |key: &str| {
        let lists = attributes.split("outbox(").skip(1);
        let mut settings = lists
            .flat_map(|rest| rest.split(')').take(1))
            .flat_map(|list| list.split(','));
        settings.find_map(|setting| {
            let (name, value) = setting.split_once('=')?;
            (name.trim() == key).then(|| value.trim().trim_matches('"'))
        })
    };
    let suffix = ident
        .rsplit_once('V')
        .and_then(|(stem, digits)| Some((stem, digits.parse().ok()?)));
    let (stem, version) = suffix
        .filter(|(stem, _)| !stem.is_empty())
        .unwrap_or((ident, 1));
    EventVersion {
        name: setting("name").unwrap_or(stem).to_owned(),
        version: setting("version")
            .and_then(|number| number.parse().ok())
            .unwrap_or(version),
    }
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

fn word_after<'a>(line: &'a str, keyword: &str) -> Option<&'a str> {
    words(line)
        .skip_while(|word| *word != keyword)
        .nth(1)
        .filter(|_| !line.trim_start().starts_with("//"))
}
