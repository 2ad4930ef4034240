//! Tries the dictionary on one place.

use std::collections::BTreeSet;

use outbox_contract::behaviour::dictionary::{ALL, LONG};
use outbox_contract::behaviour::{Outcome, Range, Record, Rest, Unit, View};
use outbox_contract::json::{compact, integer, same_scalar, split_last};
use outbox_contract::shape::{Alt, Keys, Style, Text};
use serde_json::Value;

use super::search::last_on_the_way;
use super::seed::with;
use super::unit;
use crate::discover::{Answer, Code};
use crate::error::Result;

/// A value that this many others come back as is a fallback.
const FALLBACK: usize = 8;
/// How many outputs that the dictionary lacks are recorded for one place.
const MAX_OUTPUTS: usize = 3;

pub struct Probe<'a> {
    pub view: View<'a>,
    /// Whether another untagged variant has the same path.
    pub contested: bool,
    /// If the values are tried as the keys of a map, what they map to.
    pub entry: Option<Value>,
    pub code: &'a mut Code,
    pub payload: Value,
    pub output: Value,
    pub path: String,
}

type Table = Vec<(Value, Outcome)>;

impl Probe<'_> {
    pub fn values(
        &mut self,
        view: View,
        before: Option<&Record>,
        names: &BTreeSet<String>,
    ) -> Result<Record> {
        if self.as_predicted(view)? {
            return Ok(Record::default());
        }
        let mut table = self.table(ALL.iter().cloned())?;
        let changed: Vec<_> = table.iter().map(|(_, outcome)| outcome.clone()).collect();
        for (_, outcome) in &mut table {
            if matches!(outcome, Outcome::Changed(_))
                && changed.iter().filter(|other| *other == outcome).count() >= FALLBACK
            {
                *outcome = Outcome::Replaced;
            }
        }
        let mut record = Record {
            range: self.range(view, &table)?,
            longest: self.longest()?,
            ..Record::default()
        };
        let mut extra = self.outputs(&table)?;
        let has_text = view
            .writer
            .alts(view.written)
            .iter()
            .any(|alt| matches!(alt, Alt::Text(_)));
        if has_text
            && extra.is_empty()
            && kept(&table).filter(|value| value.is_string()).count() < FALLBACK
        {
            // A name that the source does not spell shows that the set is kept elsewhere.
            let spelled = |text: &str| names.iter().any(|name| name.eq_ignore_ascii_case(text));
            if kept(&table)
                .filter_map(Value::as_str)
                .all(|text| text.is_empty() || spelled(text))
            {
                let names = self.names(names)?;
                record.closed = !names.is_empty();
                extra.extend(names);
            }
        }
        // What an earlier form wrote is asked again, so that two files are enough to compare them.
        extra.extend(
            before
                .into_iter()
                .flat_map(Record::listed)
                .map(|(value, _)| value.clone()),
        );
        extra.retain(|value| !ALL.contains(value));
        extra.sort_by_cached_key(compact);
        extra.dedup();
        let mut record = shortest(view, record, &table);
        for (value, outcome) in self.table(extra)? {
            record.list(value, outcome);
        }
        Ok(record)
    }

    fn as_predicted(&mut self, view: View) -> Result<bool> {
        for value in view.screen() {
            let Some(predicted) = view.outcome(&value) else {
                continue;
            };
            match (predicted, self.outcome(&value)?) {
                (Outcome::Replaced, Outcome::Changed(_)) => {}
                (predicted, outcome) if predicted == outcome => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn table(&mut self, values: impl IntoIterator<Item = Value>) -> Result<Table> {
        let mut table = Table::new();
        for value in values {
            let mut outcome = self.outcome(&value)?;
            // The clock or a random number has no place in the file.
            if matches!(outcome, Outcome::Changed(_)) && self.outcome(&value)? != outcome {
                outcome = Outcome::Replaced;
            }
            table.push((value, outcome));
        }
        Ok(table)
    }

    fn outcome(&mut self, value: &Value) -> Result<Outcome> {
        if let Some(entry) = self.entry.clone() {
            return self.key_outcome(value, &entry);
        }
        let (payload, reader) = (with(&self.payload, &self.path, value), self.view.reader);
        // The answer would be another variant's.
        if self.contested
            && reader.invalid_at(self.view.read, value).is_some()
            && reader.invalid_at(reader.root, &payload).is_none()
        {
            return Ok(Outcome::Refused);
        }
        let output = match self.code.read(&payload)? {
            Answer::Refused { .. } => return Ok(Outcome::Refused),
            Answer::Read { written: None, .. } => return Ok(Outcome::Replaced),
            Answer::Read {
                written: Some(output),
                ..
            } => output,
        };
        Ok(match output.pointer(&self.path) {
            Some(again) if same_scalar(value, again) || is_reordered(value, again) => Outcome::Kept,
            Some(Value::Null | Value::Array(_) | Value::Object(_)) => Outcome::Replaced,
            Some(again) => Outcome::Changed(again.clone()),
            // A flattened `Option` turns a refusal into `None`.
            None if !self.lost_beside(&output).is_empty() => Outcome::Refused,
            None if self.is_left_out(value, &output)? => Outcome::Kept,
            None => Outcome::Replaced,
        })
    }

    fn key_outcome(&mut self, key: &Value, entry: &Value) -> Result<Outcome> {
        let Some(key) = key.as_str() else {
            return Ok(Outcome::Refused);
        };
        let answer = self.code.read(&with(
            &self.payload,
            &self.path,
            &serde_json::json!({key: entry}),
        ))?;
        if !answer.is_read() {
            return Ok(Outcome::Refused);
        }
        let output = answer.written().unwrap_or_default();
        let keys = output.pointer(&self.path).and_then(Value::as_object);
        Ok(match keys.and_then(|members| members.keys().next()) {
            Some(again) if again == key => Outcome::Kept,
            Some(again) => Outcome::Changed(again.as_str().into()),
            None => Outcome::Replaced,
        })
    }

    /// What becomes of the keys of a map, where that is not what becomes of any string.
    pub fn text_keys(
        &mut self,
        before: Option<&Record>,
        names: &BTreeSet<String>,
    ) -> Result<Option<Box<Record>>> {
        let view = self.view;
        let entry = view
            .entries()
            .and_then(|(_, node)| view.writer.non_null_instance(*node));
        let (Some(keys), Some(entry)) = (view.of_keys(), entry) else {
            return Ok(None);
        };
        self.entry = Some(entry);
        let record = self.values(
            keys,
            before.and_then(|before| before.text_keys.as_deref()),
            names,
        )?;
        self.entry = None;
        // If no key comes back, the value may be why.
        let says_something = record.has_values()
            && !View {
                record: &record,
                ..keys
            }
            .writes()
            .is_empty();
        Ok(says_something.then(|| Box::new(record)))
    }

    /// Whether a value that did not come back is the default that `skip_serializing_if` leaves out. An adapter that
    /// drops what it cannot read would drop a list of lists too.
    fn is_left_out(&mut self, value: &Value, output: &Value) -> Result<bool> {
        if !output
            .pointer(split_last(&self.path).0)
            .is_some_and(Value::is_object)
        {
            return Ok(false);
        }
        // A name that an enum lacks went to its catch-all.
        if value.is_string()
            && self.view.constants().next().is_some()
            && self
                .view
                .writer
                .invalid_at(self.view.written, value)
                .is_some()
        {
            return Ok(false);
        }
        let nonsense = with(&self.payload, &self.path, &serde_json::json!([[[]]]));
        Ok((value.is_null() && self.view.is_nullable()) || !self.code.read(&nonsense)?.is_read())
    }

    /// The other fields of the place's object that `output` no longer has.
    fn lost_beside(&self, output: &Value) -> Vec<String> {
        let (parent, own) = split_last(&self.path);
        let (Some(Value::Object(before)), Some(Value::Object(after))) =
            (self.output.pointer(parent), output.pointer(parent))
        else {
            return Vec::new();
        };
        let lost: BTreeSet<_> = before
            .keys()
            .filter(|name| **name != own && !after.contains_key(*name))
            .collect();
        lost.into_iter().cloned().collect()
    }

    pub fn absence(&mut self, empty: Option<Value>, record: &mut Record) -> Result<()> {
        let (parent, name) = split_last(&self.path);
        let mut without = self.payload.clone();
        if let Some(Value::Object(members)) = without.pointer_mut(parent) {
            members.remove(&name);
        }
        let Some(output) = self.code.read(&without)?.written() else {
            return Ok(());
        };
        record.needed_by = self.lost_beside(&output);
        if let Some(empty) = empty.filter(|_| output.pointer(&self.path).is_some()) {
            let output = self
                .code
                .read(&with(&self.payload, &self.path, &empty))?
                .written();
            record.always_written =
                output.is_some_and(|output| output.pointer(&self.path).is_some());
        }
        Ok(())
    }

    pub fn unit(&mut self) -> Result<Option<Unit>> {
        let forms: fn(u32) -> Value = match self.output.pointer(&self.path) {
            Some(Value::Number(_)) => Value::from,
            Some(Value::String(text)) if text.parse::<f64>().is_ok() => {
                |count| count.to_string().into()
            }
            _ => return Ok(None),
        };
        let mut shown = |count| -> Result<String> {
            Ok(
                match self
                    .code
                    .read(&with(&self.payload, &self.path, &forms(count)))?
                {
                    Answer::Read { shown, .. } => shown.unwrap_or_default(),
                    Answer::Refused { .. } => String::new(),
                },
            )
        };
        Ok(unit::of(&shown(unit::COUNT)?, &shown(2)?))
    }

    /// The integers that are kept, if they lie together.
    fn range(&mut self, view: View, table: &Table) -> Result<Option<Range>> {
        let kept: Vec<_> = kept(table)
            .filter_map(|value| value.as_number()?.as_i128())
            .collect();
        let (Some(declared), Some(low), Some(high)) =
            (view.integers(), kept.iter().min(), kept.iter().max())
        else {
            return Ok(None);
        };
        Ok(Some(Range {
            min: self.edge(*low, declared.min.min(*low), integer)?,
            max: self.edge(*high, declared.max.max(*high), integer)?,
        }))
    }

    pub fn keys(&mut self, view: View) -> Result<Option<Range>> {
        let texts = view
            .entries()
            .filter(|(keys, _)| *keys == Keys::Text(Text::ALL));
        let Some(value) = texts.and_then(|(_, node)| view.writer.instance(*node, Style::Plain))
        else {
            return Ok(None);
        };
        let mut takes = |key: String| -> Result<bool> {
            let payload = with(&self.payload, &self.path, &serde_json::json!({key: value}));
            Ok(self.code.read(&payload)?.is_read())
        };
        if takes("a".to_owned())? || !takes("1".to_owned())? {
            return Ok(None);
        }
        Ok(Some(Range {
            min: last_on_the_way(1, i64::MIN.into(), |key| takes(key.to_string()))?,
            max: last_on_the_way(1, u64::MAX.into(), |key| takes(key.to_string()))?,
        }))
    }

    fn longest(&mut self) -> Result<Option<usize>> {
        let word = |length: i128| Value::from("a".repeat(length.try_into().unwrap_or(0)));
        if self.outcome(&word(1))? != Outcome::Kept || self.outcome(&word(3))? != Outcome::Kept {
            return Ok(None);
        }
        let longest = self.edge(3, LONG as i128, word)?;
        Ok(usize::try_from(longest)
            .ok()
            .filter(|longest| *longest < LONG))
    }

    /// The last number on the way from `inside` to `limit` whose value is kept.
    fn edge(&mut self, inside: i128, limit: i128, value: impl Fn(i128) -> Value) -> Result<i128> {
        last_on_the_way(inside, limit, |number| {
            Ok(self.outcome(&value(number))? == Outcome::Kept)
        })
    }

    /// Strings in the type's own spelling, which the dictionary may lack.
    fn outputs(&mut self, table: &Table) -> Result<Vec<Value>> {
        let mut outputs = Vec::new();
        for (_, outcome) in table {
            if let Outcome::Changed(output @ Value::String(_)) = outcome
                && outputs.len() < MAX_OUTPUTS
                && !ALL.contains(output)
                && !outputs.contains(output)
                && self.outcome(output)? == Outcome::Kept
            {
                outputs.push(output.clone());
            }
        }
        Ok(outputs)
    }

    /// The source's names that are kept, unless the type takes others like them.
    fn names(&mut self, names: &BTreeSet<String>) -> Result<Vec<Value>> {
        let mut kept = Vec::new();
        for name in names {
            if self.outcome(&name.as_str().into())? == Outcome::Kept {
                let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
                let others = [
                    format!("{name}1"),
                    format!("{stem}q"),
                    name.chars().rev().collect(),
                ];
                for other in others.into_iter().filter(|other| !names.contains(other)) {
                    if self.outcome(&other.into())? == Outcome::Kept {
                        return Ok(Vec::new());
                    }
                }
                if name.contains(|letter: char| letter.is_ascii_digit())
                    && !name.starts_with(char::is_alphabetic)
                {
                    return Ok(Vec::new());
                }
                kept.push(name.as_str().into());
            }
        }
        Ok(kept)
    }
}

/// Whether two strings list the same items. A `HashSet` in a string has another order in each run.
fn is_reordered(one: &Value, other: &Value) -> bool {
    let (Some(one), Some(other)) = (one.as_str(), other.as_str()) else {
        return false;
    };
    [',', ';', ' '].into_iter().any(|separator| {
        let [one, other] = [one, other].map(|text| {
            let mut items: Vec<_> = text.split(separator).collect();
            items.sort_unstable();
            items
        });
        one == other
    })
}

fn kept(table: &Table) -> impl Iterator<Item = &Value> {
    table
        .iter()
        .filter(|(_, outcome)| *outcome == Outcome::Kept)
        .map(|(value, _)| value)
}

/// The record that says all of the table with the fewest exceptions.
fn shortest(view: View, mut record: Record, table: &Table) -> Record {
    let exceptions = |record: &Record, of_kind: fn(&Value) -> bool| -> Table {
        let view = View { record, ..view };
        let differs = |(value, outcome): &&(Value, Outcome)| {
            of_kind(value) && view.outcome(value).as_ref() != Some(outcome)
        };
        table.iter().filter(differs).cloned().collect()
    };
    let best = |of_kind: fn(&Value) -> bool| {
        [Rest::Refused, Rest::AsSchema, Rest::Replaced]
            .into_iter()
            .min_by_key(|rest| {
                let record = Record {
                    strings: Some(*rest),
                    numbers: Some(*rest),
                    ..record.clone()
                };
                exceptions(&record, of_kind).len()
            })
    };
    (record.strings, record.numbers) = (best(Value::is_string), best(Value::is_number));
    for (value, outcome) in exceptions(&record, |_| true) {
        record.list(value, outcome);
    }
    record
}
