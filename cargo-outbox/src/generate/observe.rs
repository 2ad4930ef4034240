//! Asks the real code what it does at each place, and records what the schema would not predict.

use std::collections::BTreeSet;

use outbox_contract::behaviour::dictionary::{ALL, LONG};
use outbox_contract::behaviour::{Behaviour, Outcome, Range, Record, Rest, Unit, View};
use outbox_contract::contract::{Contract, Sides};
use outbox_contract::json::{compact, integer, same_scalar, split_last};
use outbox_contract::shape::{Alt, Keys, Model, Place, Style, Text};
use serde_json::Value;

use super::seed::{self, with};
use super::{tidy, unit};
use crate::discover::{Answer, Code, Description};
use crate::error::Result;

/// A value that this many others come back as is a fallback.
const FALLBACK: usize = 8;
/// How many outputs that the dictionary lacks are recorded for one place.
const MAX_OUTPUTS: usize = 3;

pub fn record(
    code: &mut Code,
    contract: &Contract,
    description: &Description,
    before: Option<&Contract>,
    names: &BTreeSet<String>,
) -> Result<Behaviour> {
    // The samples depend on the file's past, and the answers must not.
    let mut bare = contract.clone();
    bare.metadata.samples.clear();
    let Sides {
        mut writer, reader, ..
    } = bare.sides()?;
    for example in tidy::schemas(description).1 {
        writer.learn(&example.payload);
    }
    let plain = match writer.instance(writer.root, Style::Plain) {
        Some(plain) => seed::accepted(code, &writer, plain, names)?,
        None => None,
    };
    plain.iter().for_each(|plain| writer.learn(plain));
    let before = before.and_then(|before| before.metadata.behaviour.as_ref());
    let mut behaviour = Behaviour::new();
    // What a `SystemTime` takes differs between operating systems, and the file must not.
    let portable = |place: &Place| {
        !["/secs_since_epoch", "/nanos_since_epoch"]
            .iter()
            .any(|field| place.path.ends_with(field))
    };
    for place in writer.places().into_iter().filter(portable) {
        let base = if plain.is_some() {
            base(code, &writer, &place, names)?
        } else {
            None
        };
        let mut record = Record {
            untried: base.is_none(),
            ..Record::default()
        };
        if let Some((payload, output)) = base {
            let path = place.site.path();
            // A field that is only ever written has no answers to give.
            let Some(read) = reader.node_at(&payload, &path) else {
                continue;
            };
            let view = View {
                writer: &writer,
                written: place.site.node,
                reader: &reader,
                read,
                record: &record,
            };
            let mut probe = Probe {
                nullable: view.is_nullable(),
                code,
                payload,
                output,
                path,
            };
            let keys = probe.keys(view)?;
            record = probe.values(
                view,
                before.and_then(|before| before.get(&place.name())),
                names,
            )?;
            record.keys = keys;
            record.unit = probe.unit()?;
            if place.optional {
                probe.absence(writer.instance(place.site.node, Style::Empty), &mut record)?;
            }
        }
        if record.untried && refuses_everything(code, &writer, &place)? {
            record = Record {
                strings: Some(Rest::Refused),
                numbers: Some(Rest::Refused),
                ..Record::default()
            };
        }
        if record != Record::default() {
            behaviour.insert(place.name(), record);
        }
    }
    Ok(behaviour)
}

/// A payload that the code takes and that has the place, and what the code writes for it.
fn base(
    code: &mut Code,
    writer: &Model,
    place: &Place,
    names: &BTreeSet<String>,
) -> Result<Option<(Value, Value)>> {
    let (site, path) = (&place.site, place.site.path());
    let Some(value) = writer.non_null_instance(site.node) else {
        return Ok(None);
    };
    let mut base = None;
    // The fields of a flattened `Option` are read only together.
    let payloads = [
        writer.embed_among_all(site, value.clone()),
        writer.embed(site, value),
    ];
    let mut payloads: Vec<_> = payloads.into_iter().flatten().collect();
    payloads.dedup();
    for payload in payloads {
        let payload = seed::accepted(code, writer, payload, names)?;
        if let Some(payload) = payload.filter(|payload| payload.pointer(&path).is_some())
            && let Some(output) = code.read(&payload)?.written()
        {
            let comes_back = output.pointer(&path).is_some();
            base = Some((payload, output));
            if comes_back {
                break;
            }
        }
    }
    Ok(base)
}

/// Whether this very string is why no payload was found.
fn refuses_everything(code: &mut Code, writer: &Model, place: &Place) -> Result<bool> {
    let own = place.site.path();
    let (Some(payload), [Alt::Text(_)]) = (
        writer.embed(&place.site, Value::Null),
        writer.alts(place.site.node),
    ) else {
        return Ok(false);
    };
    for value in ALL.iter() {
        if !matches!(code.read(&with(&payload, &own, value))?, Answer::Refused { path, .. } if path == own)
        {
            return Ok(false);
        }
    }
    Ok(true)
}

struct Probe<'a> {
    nullable: bool,
    code: &'a mut Code,
    payload: Value,
    output: Value,
    path: String,
}

type Table = Vec<(Value, Outcome)>;

impl Probe<'_> {
    fn values(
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
        extra.extend(seed::documents(self.code, &self.payload, &self.path)?);
        let has_text = view
            .writer
            .alts(view.written)
            .iter()
            .any(|alt| matches!(alt, Alt::Text(_)));
        if has_text
            && extra.is_empty()
            && kept(&table).filter(|value| value.is_string()).count() < FALLBACK
        {
            let names = self.names(names)?;
            record.closed = !names.is_empty();
            extra.extend(names);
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
        let output = match self.code.read(&with(&self.payload, &self.path, value))? {
            Answer::Refused { .. } => return Ok(Outcome::Refused),
            Answer::Read { written: None, .. } => return Ok(Outcome::Replaced),
            Answer::Read {
                written: Some(output),
                ..
            } => output,
        };
        Ok(match output.pointer(&self.path) {
            Some(again) if same_scalar(value, again) => Outcome::Kept,
            Some(Value::Null | Value::Array(_) | Value::Object(_)) => Outcome::Replaced,
            Some(again) => Outcome::Changed(again.clone()),
            // A flattened `Option` turns a refusal into `None`.
            None if !self.lost_beside(&output).is_empty() => Outcome::Refused,
            None if self.is_left_out(value, &output)? => Outcome::Kept,
            None => Outcome::Replaced,
        })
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
        let nonsense = with(&self.payload, &self.path, &serde_json::json!([[[]]]));
        Ok((value.is_null() && self.nullable) || !self.code.read(&nonsense)?.is_read())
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

    fn absence(&mut self, empty: Option<Value>, record: &mut Record) -> Result<()> {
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

    fn unit(&mut self) -> Result<Option<Unit>> {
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

    fn keys(&mut self, view: View) -> Result<Option<Range>> {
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

fn last_on_the_way(
    mut inside: i128,
    mut limit: i128,
    mut holds: impl FnMut(i128) -> Result<bool>,
) -> Result<i128> {
    if holds(limit)? {
        return Ok(limit);
    }
    while inside.abs_diff(limit) > 1 {
        let middle = inside.midpoint(limit);
        if holds(middle)? {
            inside = middle;
        } else {
            limit = middle;
        }
    }
    Ok(inside)
}
