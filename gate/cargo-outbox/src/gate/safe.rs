//! The edits that raise no finding, in words for a reviewer.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use outbox_contract::compatibility::Compatibility;
use outbox_contract::contract::{Contract, EventVersion, Sides, versions};
use outbox_contract::json::child;
use outbox_contract::shape::{Alt, Field, Id, Label, Model, Object};

use super::finding::{Finding, Severity, place};
use super::judge::Gate;
use super::{change, facts};
use crate::error::Result;

pub struct SafeChange {
    pub id: EventVersion,
    pub sentence: String,
    /// What a reader of the file's diff may wonder about.
    pub remark: Option<&'static str>,
}

pub fn changes(gate: &Gate, findings: &[Finding]) -> Result<Vec<SafeChange>> {
    let (mut changes, mut by_event) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for finding in findings {
        by_event.entry(finding.id()).or_default().push(finding);
    }
    for (id, new) in gate.new.iter().filter(|(_, new)| !new.metadata.retired) {
        let is_break = |finding: &&Finding| {
            finding.rule != "stale"
                && (finding.severity == Severity::Breaking
                    || finding.from_shapes
                    || finding.direction.is_some()
                    || finding.waived.is_some())
        };
        let breaks: Vec<_> = by_event
            .remove(id)
            .into_iter()
            .flatten()
            .filter(is_break)
            .collect();
        let is_first = || versions(gate.old, &id.name).next().is_none();
        match gate.old.get(id) {
            Some(old) if old != new => {
                changes.extend(edited(old, new, &breaks, gate.mode_of(new))?)
            }
            None if breaks.is_empty() && !gate.old.is_empty() && is_first() => {
                changes.push(plain(new, "the event is new"));
            }
            _ => {}
        }
    }
    Ok(changes)
}

fn plain(contract: &Contract, words: &str) -> SafeChange {
    SafeChange {
        id: contract.id(),
        sentence: format!("{words}."),
        remark: None,
    }
}

fn edited(
    old: &Contract,
    new: &Contract,
    breaks: &[&Finding],
    mode: Compatibility,
) -> Result<Vec<SafeChange>> {
    let (was, is) = (old.sides()?, new.sides()?);
    // A type that is used twice has its finding at only one of its paths.
    let gist = |path: &str| change::gist(&change::difference(Some(&was), Some(&is), path));
    let broken: BTreeSet<_> = breaks.iter().map(|finding| gist(&finding.path)).collect();
    let mut edits = edits(&was, &is);
    edits.retain(|edit| {
        !broken.contains(&gist(&edit.path))
            && !breaks.iter().any(|finding| finding.overlaps(&edit.path))
    });
    let unchecked = match mode {
        Compatibility::Full => "",
        Compatibility::Backward => " Only the backward direction is checked.",
        Compatibility::Forward => " Only the forward direction is checked.",
    };
    let worded = |edit: &Edit| {
        let always_written = facts::places(&is.writer, &edit.path)
            .iter()
            .any(|place| place.field.is_some_and(|field| field.required));
        let variant = if edit.variant.is_empty() {
            String::new()
        } else {
            format!(" of the variant `{}`", edit.variant)
        };
        SafeChange {
            id: new.id(),
            sentence: format!("{}{variant} {}.{unchecked}", place(&edit.path), edit.words),
            remark: (edit.kind == Kind::OptionalField && always_written).then_some(
                "Events without it are still read. The file has it under `required` because it is always written.",
            ),
        }
    };
    let mut changes: Vec<_> = edits.iter().map(worded).collect();
    let (before, after) = (&old.metadata, &new.metadata);
    if after.decode_only && !before.decode_only {
        changes.push(plain(new, "it is now `decode_only`: read, and not written"));
    }
    if before.unstable && !after.unstable {
        changes.push(plain(new, "it is no longer `unstable`"));
    }
    if changes.is_empty() && breaks.is_empty() {
        changes.push(plain(
            new,
            "its file changed, but no field, type or variant did",
        ));
    }
    Ok(changes)
}

#[derive(PartialEq)]
struct Edit {
    path: String,
    variant: String,
    kind: Kind,
    words: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Values,
    OptionalField,
    Field,
}

/// Each edit once, though most show both in what is read and in what is written.
fn edits(old: &Sides, new: &Sides) -> Vec<Edit> {
    let mut read = Walk::run(&old.reader, &new.reader, true);
    let mut written = Walk::run(&old.writer, &new.writer, false);
    for edit in read.iter_mut().filter(|edit| edit.kind == Kind::Values) {
        match written.iter().position(|other| other == edit) {
            Some(index) => drop(written.remove(index)),
            None => edit.words.push_str(" when read"),
        }
    }
    written.retain(|edit| {
        edit.kind == Kind::Values || !read.iter().any(|other| other.path == edit.path)
    });
    for edit in written.iter_mut().filter(|edit| edit.kind == Kind::Values) {
        edit.words.push_str(" when written");
    }
    read.extend(written);
    read
}

/// Goes through two forms of one side together, nearest places first.
struct Walk<'m> {
    old: &'m Model,
    new: &'m Model,
    reading: bool,
    waiting: VecDeque<(Id, Id, String, String)>,
    edits: Vec<Edit>,
}

impl<'m> Walk<'m> {
    fn run(old: &'m Model, new: &'m Model, reading: bool) -> Vec<Edit> {
        let mut walk = Self {
            old,
            new,
            reading,
            waiting: VecDeque::from([(old.root, new.root, String::new(), String::new())]),
            edits: Vec::new(),
        };
        let (mut places, mut objects) = (BTreeSet::new(), BTreeSet::new());
        while let Some((was, is, path, variant)) = walk.waiting.pop_front() {
            if !places.insert((was, is)) {
                continue;
            }
            walk.values(was, is, &path, &variant);
            for pair in counterparts((old, was), (new, is)) {
                match pair {
                    (Alt::List(was), Alt::List(is)) => {
                        let items = (0..was.prefix.len().min(is.prefix.len()))
                            .map(|index| (was.item(index), is.item(index), index.to_string()));
                        for (was, is, step) in items.chain([(was.rest, is.rest, "*".to_owned())]) {
                            walk.visit(was, is, child(&path, &step), &variant);
                        }
                    }
                    (Alt::Object(was), Alt::Object(is)) => {
                        let own = facts::variant_of(new, is);
                        if objects.insert((&was.pointer, &is.pointer, own.clone())) {
                            walk.object(
                                was,
                                is,
                                &path,
                                if own.is_empty() { &variant } else { &own },
                            );
                        }
                    }
                    _ => {}
                }
            }
        }
        walk.edits
    }

    fn visit(&mut self, was: Id, is: Id, path: String, variant: &str) {
        self.waiting.push_back((was, is, path, variant.to_owned()));
    }

    fn note(&mut self, path: &str, variant: &str, kind: Kind, words: String) {
        self.edits.push(Edit {
            path: path.to_owned(),
            variant: variant.to_owned(),
            kind,
            words,
        });
    }

    fn values(&mut self, was: Id, is: Id, path: &str, variant: &str) {
        let (was, is) = (facts::values(self.old, was), facts::values(self.new, is));
        let only = |own: &BTreeSet<String>, other| {
            let phrases: Vec<_> = own.difference(other).map(String::as_str).collect();
            (!phrases.is_empty()).then(|| phrases.join(" and "))
        };
        let words = match (only(&was, &is), only(&is, &was)) {
            (None, None) => return,
            (None, Some(came)) => format!("gained {came}"),
            (Some(went), None) => format!("lost {went}"),
            (Some(went), Some(came)) => format!("went from {went} to {came}"),
        };
        self.note(path, variant, Kind::Values, words);
    }

    fn object(&mut self, was: &Object, is: &Object, path: &str, variant: &str) {
        for (name, field) in &is.fields {
            let path = child(path, name);
            let renamed = field
                .aliases
                .iter()
                .find(|alias| was.fields.contains_key(*alias));
            if let Some(before) = was.fields.get(name) {
                for words in self.field(before, field) {
                    self.note(&path, variant, Kind::Field, words);
                }
                self.visit(before.node, field.node, path, variant);
            } else if let Some(alias) = renamed {
                let words = format!("is the new name of `{alias}`, which is still read");
                self.note(&path, variant, Kind::Field, words);
                self.visit(was.fields[alias].node, field.node, path, variant);
            } else {
                let (kind, state) = match (self.reading, field.required) {
                    (true, false) => (Kind::OptionalField, "optional"),
                    (true, true) => (Kind::Field, "required"),
                    (false, _) => (Kind::Field, "only written"),
                };
                let words = format!("is new and {state}: {}", self.new.describe(field.node));
                self.note(&path, variant, kind, words);
            }
        }
        for name in was
            .fields
            .keys()
            .filter(|name| is.reader_of(name).is_none())
        {
            let verb = if self.reading { "read" } else { "written" };
            let words = format!("is no longer {verb}");
            self.note(&child(path, name), variant, Kind::Field, words);
        }
        for (was, is) in was.entries.iter().zip(&is.entries) {
            self.visit(was.1, is.1, child(path, "*"), variant);
        }
    }

    fn field(&self, was: &Field, is: &Field) -> Vec<String> {
        let presence = match (self.reading, is.required) {
            (true, true) => "is now required",
            (true, false) => "is now optional when read",
            (false, true) => "is now always written",
            (false, false) => "is now left out at times",
        };
        let mut words = Vec::from_iter((was.required != is.required).then(|| presence.to_owned()));
        for (own, other, verb) in [(is, was, "now also"), (was, is, "no longer")] {
            let aliases = own
                .aliases
                .iter()
                .filter(|name| !other.aliases.contains(name));
            words.extend(aliases.map(|name| format!("is {verb} read as `{name}`")));
        }
        words
    }
}

/// Pairs variants by their names, and untagged ones by their fields or else by their order.
fn counterparts<'m>(old: (&'m Model, Id), new: (&'m Model, Id)) -> Vec<(&'m Alt, &'m Alt)> {
    let named = |(model, node): (&'m Model, Id)| {
        model.alts(node).iter().filter_map(move |alt| {
            let name = match (alt, model.label(alt)) {
                (Alt::List(_), _) => None,
                (_, Some(Label::Wrapper(name))) => Some(name.to_owned()),
                (Alt::Object(object), _) => Some(facts::variant_of(model, object)),
                _ => return None,
            };
            Some((name, alt))
        })
    };
    let same_fields = |was: &Alt, is: &Alt| matches!((was, is), (Alt::Object(was), Alt::Object(is)) if was.fields.keys().eq(is.fields.keys()));
    let (mut gone, mut came): (Vec<_>, Vec<_>) = (named(old).collect(), named(new).collect());
    let mut pairs = Vec::new();
    for by_order in [false, true] {
        came.retain(|(name, is)| {
            let index = gone
                .iter()
                .position(|(other, was)| other == name && (by_order || same_fields(was, is)));
            pairs.extend(index.map(|index| (gone.remove(index).1, *is)));
            index.is_none()
        });
    }
    pairs
}
