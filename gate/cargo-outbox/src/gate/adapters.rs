//! Holds two records of what the real code does against each other, and against the schemas' mismatches.

use std::collections::BTreeSet;
use std::mem::discriminant;

use outbox_contract::behaviour::{Outcome, Range, Record, Rest, View};
use outbox_contract::compare::{Kind, Mismatch};
use outbox_contract::compatibility::Compatibility;
use outbox_contract::compatibility::Direction::{self, Backward, Forward};
use outbox_contract::contract::{EventVersion, Sides};
use outbox_contract::json::{child, split_last};
use outbox_contract::shape::Alt;
use serde_json::Value;

use super::finding::{Finding, NEW_VERSION, Severity};
use super::recorded::{Break, Known, known, parties};
use super::validation;

/// These say nothing about what is inside the place.
const BESIDE_ITS_FIELDS: [&str; 5] = [
    "null-refused",
    "null-written",
    "variant-added",
    "variant-removed",
    "variant-renamed",
];

/// The places of an old and a new form of one version.
pub struct Records<'a> {
    old: Vec<Known<'a>>,
    new: Vec<Known<'a>>,
}

impl Break {
    /// A finding may be waived, or dropped for its direction, and must not take another cause with it.
    fn is_explained_by(&self, other: &Finding, direction: Direction) -> bool {
        let is_about_a_parent = other.path.split('/').count() < self.path.split('/').count();
        let is_apart = (direction, other.direction) == (Backward, Some(Forward))
            || self.rule == "unit-changed"
                && !["unit-changed", "type-changed"].contains(&other.rule)
            || is_about_a_parent && BESIDE_ITS_FIELDS.contains(&other.rule);
        other.overlaps(&self.path) && !is_apart
    }
}

impl<'a> Records<'a> {
    /// `None` unless both files have a record, and one of them says something.
    pub fn of(old: &'a Sides, new: &'a Sides) -> Option<Self> {
        let silent = old.behaviour.as_ref()?.is_empty() & new.behaviour.as_ref()?.is_empty();
        (!silent).then(|| Self {
            old: known(old),
            new: known(new),
        })
    }

    /// Whether the reader is known to take all that the writer really writes, wherever the mismatch applies.
    pub fn disprove(&self, mismatch: &Mismatch, direction: Direction) -> bool {
        let about_values = matches!(
            mismatch.kind,
            Kind::Type | Kind::Null | Kind::Integer | Kind::Text | Kind::Variant | Kind::MapKey
        );
        let mut pairs = self
            .pairs(direction)
            .filter(|(from, to)| {
                from.view.writer.nodes[from.view.written].pointer == mismatch.pointers.0
                    && to.view.reader.nodes[to.view.read].pointer == mismatch.pointers.1
            })
            .peekable();
        about_values
            && pairs.peek().is_some()
            && pairs.all(|(from, to)| {
                !self.drops_more_than(to, direction)
                    && takes_all(from.view, to.view, mismatch.kind, direction)
            })
    }

    /// Whether what the reader cannot read at this place costs it a whole struct, as when a list skips bad items.
    fn drops_more_than(&self, to: &Known, direction: Direction) -> bool {
        let path = &to.place.path;
        self.sides(direction).1.iter().any(|Known { place, view }| {
            let is_around = path.strip_prefix(&place.path).is_some_and(|rest| {
                rest.starts_with('/') || rest.is_empty() && path.ends_with("/*")
            });
            is_around
                && view.record.numbers == Some(Rest::Replaced)
                && view
                    .reader
                    .alts(view.read)
                    .iter()
                    .any(|alt| matches!(alt, Alt::Object(_)))
        })
    }

    /// Adds the breaks at places where the schemas have shown none.
    pub fn add_breaks(&self, id: &EventVersion, mode: Compatibility, findings: &mut Vec<Finding>) {
        for direction in [Backward, Forward]
            .into_iter()
            .filter(|direction| mode.covers(*direction))
        {
            let of_values = self.pairs(direction).filter_map(|(from, to)| {
                unit_changed(from, to, direction)
                    .or_else(|| validation::embedded_lost(from, to, direction))
                    .or_else(|| value_lost(from, to, direction))
                    .or_else(|| key_refused(from, to, direction))
                    .or_else(|| key_lost(from, to, direction))
                    .or_else(|| validation::collection_refused(from, to, direction))
            });
            let (writers, readers) = self.sides(direction);
            // These come first, since a rule for two fields also shows at each of them.
            let of_pairs = readers
                .iter()
                .flat_map(|to| validation::pairs_refused(writers, to, direction));
            for found in of_pairs.chain(of_values).chain(self.groups_lost(direction)) {
                // The schema of an `Option` that is skipped allows a null that is never written.
                findings.retain(|other| {
                    !(found.rule == "flattened-option-lost"
                        && other.rule == "null-refused"
                        && other.path == found.path)
                });
                if !findings
                    .iter()
                    .any(|other| found.is_explained_by(other, direction))
                {
                    let fix = format!("{}, or {NEW_VERSION}.", found.remedy);
                    let finding =
                        Finding::new(id, Severity::Breaking, found.rule, found.message, fix);
                    let finding = Finding {
                        moved_to: found.also_at,
                        evidence: found.evidence,
                        ..finding
                    };
                    findings.push(finding.at(found.path).shown_by(direction, found.example));
                }
            }
        }
    }

    /// The side that writes, and the side that reads.
    fn sides(&self, direction: Direction) -> (&[Known<'a>], &[Known<'a>]) {
        match direction {
            Backward => (&self.old, &self.new),
            Forward => (&self.new, &self.old),
        }
    }

    fn pairs(&self, direction: Direction) -> impl Iterator<Item = (&Known<'a>, &Known<'a>)> {
        let (writers, readers) = self.sides(direction);
        writers.iter().flat_map(move |from| {
            let is_renamed = readers.iter().all(|to| to.place.path != from.place.path);
            let renamed = readers
                .first()
                .filter(|_| is_renamed)
                .and_then(|to| from.path_in(to.view.reader));
            let same = move |to: &&Known| {
                to.place.path == *renamed.as_ref().unwrap_or(&from.place.path)
                    && to.place.contested == from.place.contested
                    && to.place.coexists_with(&from.place)
            };
            readers.iter().filter(same).map(move |to| (from, to))
        })
    }

    /// The fields without which the reader drops others, and that the writer may leave out.
    fn groups_lost(&self, direction: Direction) -> impl Iterator<Item = Break> {
        let (writers, readers) = self.sides(direction);
        readers.iter().filter_map(move |needed| {
            let (parent, name) = split_last(&needed.place.path);
            let written = |name: &str| {
                let path = child(parent, name);
                writers.iter().find(|from| from.place.path == path && from.place.coexists_with(&needed.place))
            };
            let (lost, beside) = needed.view.record.needed_by.iter().find_map(|other| {
                let may_lack = written(&name).is_none_or(|own| {
                    let record = own.view.record;
                    own.place.optional && !record.untried && !record.always_written && !record.needed_by.contains(other)
                });
                Some((other, written(other).filter(|_| may_lack)?))
            })?;
            let (writer, site) = (beside.view.writer, &beside.place.site);
            let mut example = writer.non_null_instance(site.node).and_then(|value| writer.embed_among_all(site, value));
            if let Some(Value::Object(members)) = example.as_mut().and_then(|example| example.pointer_mut(split_last(&site.path()).0)) {
                members.remove(&name);
            }
            let (events, readers) = parties(direction);
            Some(Break {
                rule: "flattened-option-lost",
                path: needed.place.path.clone(), also_at: Some(beside.place.path.clone()),
                message: format!(
                    "`{}` may be absent from {events}. Without it {readers} silently take its flattened `Option` for `None`, and lose `{lost}`.",
                    needed.place.name()
                ),
                remedy: if direction == Backward { "Give the field `#[serde(default)]`" } else { "Keep writing the field" },
                example,
                evidence: Vec::new(),
            })
        })
    }
}

/// Whether either side has been seen to differ from its schema, and both have been asked.
fn informative(from: View, to: View) -> bool {
    (from.record.has_values() || to.record.has_values())
        && !from.record.untried
        && !to.record.untried
}

fn takes_all(from: View, to: View, kind: Kind, direction: Direction) -> bool {
    if kind == Kind::MapKey {
        return keys_fit(from, to) && from.record.keys.or(to.record.keys).is_some();
    }
    if !informative(from, to) {
        return false;
    }
    // A reader that has a fallback for whatever it does not know has a catch-all.
    if (kind, direction) == (Kind::Variant, Forward) && to.record.strings == Some(Rest::Replaced) {
        let has_data = |view: View| {
            view.writer
                .alts(view.written)
                .iter()
                .filter(|alt| matches!(alt, Alt::Object(_)))
                .count()
        };
        return to.record.numbers == Some(Rest::Replaced) || has_data(from) == 0;
    }
    let written = from.writes();
    let has = |of_kind: fn(&Value) -> bool, rest| {
        written.iter().any(of_kind)
            || rest == Some(Rest::Replaced)
            || from
                .record
                .changes
                .iter()
                .any(|(read, again)| of_kind(read) && !of_kind(again))
    };
    let all_tried = from.writer.alts(from.written).iter().all(|alt| match alt {
        Alt::Any => false,
        Alt::List(_) | Alt::Object(_) => {
            kind != Kind::Variant
                && to
                    .reader
                    .alts(to.read)
                    .iter()
                    .any(|read| discriminant(read) == discriminant(alt))
        }
        Alt::Integer(integers) => {
            integers.max <= u64::MAX.into() && has(Value::is_number, from.record.numbers)
        }
        Alt::Float(_) => has(Value::is_number, from.record.numbers),
        Alt::Text(_) => has(Value::is_string, from.record.strings),
        _ => true,
    });
    all_tried
        && written.iter().all(|value| match to.outcome(value) {
            Some(Outcome::Kept) => true,
            Some(Outcome::Changed(again)) => value.is_null() || text(value) == text(&again),
            Some(Outcome::Replaced) => {
                value.is_null()
                    || (kind, direction) == (Kind::Variant, Forward)
                        && from.constants().any(|own| own == value)
            }
            Some(Outcome::Refused) => false,
            None => {
                direction == Forward && value.as_str().is_some_and(|text| to.has_format_of(text))
            }
        })
}

fn keys_fit(from: View, to: View) -> bool {
    let keys = from.integer_keys().zip(to.integer_keys());
    keys.is_some_and(|(written, read)| read.min <= written.min && written.max <= read.max)
}

fn key_refused(from: &Known, to: &Known, direction: Direction) -> Option<Break> {
    let Range { min, max } = to.view.record.keys?;
    let (events, readers) = parties(direction);
    (from.view.entries().is_some() && !from.view.record.untried && !keys_fit(from.view, to.view)).then(|| Break {
        rule: "map-key-changed",
        path: from.place.path.clone(), also_at: None,
        message: format!("The keys of `{}` changed: {readers} take only integers from {min} to {max}, and {events} may hold others.", from.place.name()),
        remedy: "Undo the change",
        example: None,
        evidence: Vec::new(),
    })
}

fn key_lost(from: &Known, to: &Known, direction: Direction) -> Option<Break> {
    if from.view.record.untried || to.view.record.untried {
        return None;
    }
    let (written, read) = (from.view.of_keys()?, to.view.of_keys()?);
    let lost = lost_values(written, read, direction);
    let (key, outcome) = lost.first()?;
    let (events, readers) = parties(direction);
    let entry = from.view.writer.non_null_instance(from.view.entries()?.1);
    let map = key
        .as_str()
        .zip(entry)
        .map(|(key, entry)| serde_json::json!({key: entry}));
    Some(Break {
        rule: "map-key-changed",
        path: from.place.path.clone(),
        also_at: None,
        message: format!(
            "The keys of `{}` changed: {events} may hold {}, which {readers} {}.",
            from.place.name(),
            quote(key),
            verb(outcome)
        ),
        remedy: "Undo the change",
        example: map.and_then(|map| from.view.writer.embed_among_all(&from.place.site, map)),
        evidence: evidence(&lost, read),
    })
}

fn unit_changed(from: &Known, to: &Known, direction: Direction) -> Option<Break> {
    let (old, new) = match direction {
        Backward => (from.view.record, to.view.record),
        Forward => (to.view.record, from.view.record),
    };
    let change = match (old.unit, new.unit) {
        (Some(old), Some(new)) if old == new => return None,
        (Some(old), Some(new)) => format!("went from {old:?} to {new:?}").to_lowercase(),
        _ => {
            let (old, new) = (old.range?, new.range?);
            let factor = factor(old, new).or_else(|| factor(new, old))?;
            format!(
                "seems to count in another unit, as from seconds to milliseconds: its range changed by a factor of {factor}, to end at {}",
                new.max
            )
        }
    };
    let (events, readers) = parties(direction);
    Some(Break {
        rule: "unit-changed",
        path: from.place.path.clone(),
        also_at: None,
        message: format!(
            "`{}` {change}, so {readers} misread {events}.",
            from.place.name()
        ),
        remedy: "Keep the unit",
        example: None,
        evidence: Vec::new(),
    })
}

/// The power of 1,000 between the ranges of a calendar in two units. Any calendar has more seconds than a `u32`.
fn factor(coarse: Range, fine: Range) -> Option<i128> {
    let calendar = coarse.max > u32::MAX.into();
    [1000, 1_000_000, 1_000_000_000]
        .into_iter()
        .find(|factor| calendar && fine.max / factor == coarse.max)
}

/// The values that are written and not read as they were, the refused ones first.
fn lost_values(from: View, to: View, direction: Direction) -> Vec<(Value, Outcome)> {
    if !informative(from, to) {
        return Vec::new();
    }
    let harmful = |value: &Value, outcome: &Outcome| match (outcome, direction) {
        (Outcome::Kept, _) => false,
        (Outcome::Refused, _) => true,
        // An `Option` whose `None` is spelled as a value can no longer hold that value.
        _ if value.is_null() => {
            direction == Backward && matches!(outcome, Outcome::Changed(_)) && to.is_nullable()
        }
        (Outcome::Changed(again), _) if text(value) == text(again) => false,
        (_, Backward) => true,
        // Old code may spell a value in its own way, and may have a fallback for a new name.
        (Outcome::Changed(again), Forward) => {
            number(value).is_some() && number(value) != number(again)
        }
        (Outcome::Replaced, Forward) => {
            number(value).is_some() && !from.constants().any(|own| own == value)
        }
    };
    let mut lost: Vec<_> = from
        .writes()
        .into_iter()
        // The schemas judge variants, and know their aliases.
        .filter(|value| {
            !from.constants().any(|own| own == value)
                || to.reader.invalid_at(to.read, value).is_some()
                || to.constants().next().is_none()
        })
        .filter_map(|value| to.outcome(&value).map(|outcome| (value, outcome)))
        .filter(|(value, outcome)| harmful(value, outcome))
        .collect();
    lost.sort_by_key(|(_, outcome)| *outcome != Outcome::Refused);
    lost
}

/// The reader's limits tell apart two losses that the same tried values show.
fn evidence(lost: &[(Value, Outcome)], reader: View) -> Vec<String> {
    let Record { range, longest, .. } = reader.record;
    let limits = range
        .map(String::from)
        .into_iter()
        .chain(longest.map(|length| length.to_string()));
    let lost: BTreeSet<_> = lost
        .iter()
        .map(|(value, outcome)| format!("{value} {}", verb(outcome)))
        .collect();
    lost.into_iter().chain(limits).collect()
}

fn verb(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Changed(again) => format!("turn into {}", quote(again)),
        Outcome::Replaced => "silently drop or replace".to_owned(),
        _ => "refuse".to_owned(),
    }
}

fn value_lost(from: &Known, to: &Known, direction: Direction) -> Option<Break> {
    let mut lost = lost_values(from.view, to.view, direction);
    // Two documents are compared by their fields, not by their text.
    if from.view.record.json.is_some() && to.view.record.json.is_some() {
        lost.retain(|(value, _)| !value.as_str().is_some_and(|text| text.starts_with('{')));
    }
    let evidence = evidence(&lost, to.view);
    let (value, outcome) = lost.into_iter().next()?;
    let by_direction = |backward, forward| {
        if direction == Backward {
            backward
        } else {
            forward
        }
    };
    let rule = match &value {
        _ if outcome != Outcome::Refused => "value-changed",
        Value::Null => by_direction("null-refused", "null-written"),
        Value::String(_) if from.view.record.closed && to.view.record.closed => {
            by_direction("variant-removed", "variant-added")
        }
        Value::String(_) => by_direction("string-narrowed", "string-widened"),
        Value::Number(_)
            if to.view.writes().iter().all(Value::is_string)
                && to.view.constants().next().is_some() =>
        {
            "type-changed"
        }
        Value::Number(number) if number.is_f64() => {
            by_direction("number-narrowed", "number-widened")
        }
        Value::Number(_) => by_direction("integer-narrowed", "integer-widened"),
        _ => "type-changed",
    };
    let verb = verb(&outcome);
    let (events, readers) = parties(direction);
    Some(Break {
        rule,
        path: from.place.path.clone(),
        also_at: None,
        message: format!(
            "The encoding or validation of `{}` changed: {events} may hold {}, which {readers} {verb}.",
            from.place.name(),
            quote(&value)
        ),
        remedy: "Undo the change",
        example: from.view.writer.embed_among_all(&from.place.site, value),
        evidence,
    })
}

/// The same for a number and for that number in a string.
fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

fn number(value: &Value) -> Option<f64> {
    text(value).parse().ok()
}

fn quote(value: &Value) -> String {
    match value.as_str().map(|text| text.chars().count()) {
        Some(length) if length > 64 => format!("a string of {length} characters"),
        _ => value.to_string(),
    }
}
