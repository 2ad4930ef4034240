//! Looks for a value that the writer allows and the reader refuses, only where inclusion has no proof.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ptr;

use jsonschema::error::ValidationErrorKind;
use serde_json::{Map, Value};

use super::budget::{deeper, spend};
use super::inclusion::Inclusion;
use super::instance::{Gaps, Instances, cases, has_gap, variations};
use super::pair::{Address, Pair};
use super::parts::{NOTHING, Parts, item, member, named};
use crate::json::split_last;

const MAX_DEPTH: usize = 100;
const MAX_STEPS: usize = 20_000;
/// Of the values that one branch refuses, another branch may take the first few.
const ALTERNATIVES: usize = 6;

pub struct Refusal {
    /// Checked against both schemas. `None` if a part of it could not be made.
    pub example: Option<Value>,
    pub path: String,
    /// The path, with `*` for each index and made-up name.
    pub pattern: String,
    pub reason: String,
}

/// A value, and the keyword of the reader that refuses it.
pub struct Fault {
    pub value: Value,
    path: String,
    reason: String,
    /// A pointer into the reader's [`Pair::document`].
    pub keyword: String,
    /// The members that are missing or not allowed.
    pub names: Vec<String>,
}

impl Fault {
    pub fn into_refusal(self, pair: &Pair) -> Refusal {
        Refusal {
            pattern: pattern(pair, &self.path),
            example: Some(self.value).filter(|example| !has_gap(example)),
            path: self.path,
            reason: self.reason,
        }
    }
}

type Question = (Vec<Address>, Address, usize);

pub struct Search<'p, 'i> {
    pair: &'p Pair,
    inclusion: &'i Inclusion<'p>,
    instances: Instances<'p, 'i>,
    found: RefCell<HashMap<Question, Vec<Value>>>,
    depth: Cell<usize>,
    steps: Cell<usize>,
}

impl<'p, 'i> Search<'p, 'i> {
    pub fn new(pair: &'p Pair, inclusion: &'i Inclusion<'p>, gaps: Gaps) -> Self {
        Self {
            pair,
            inclusion,
            instances: Instances::new(pair, inclusion, gaps),
            found: RefCell::default(),
            depth: Cell::new(0),
            steps: Cell::new(0),
        }
    }

    pub fn fault(&self, writer: &'p Value, reader: &'p Value) -> Option<Fault> {
        self.reason(reader, &self.refused(&[writer], reader, 1).pop()?)
    }

    /// Where and why the reader refuses a value, whatever would fill its gaps.
    fn reason(&self, reader: &Value, value: &Value) -> Option<Fault> {
        let check = self.pair.check(reader)?;
        let error = check.validator.iter_errors(value).find(|error| {
            let by_names = ["required", "additionalProperties"].contains(&error.kind().keyword());
            by_names || !has_gap(error.instance())
        })?;
        Some(Fault {
            value: value.clone(),
            path: error.instance_path().to_string(),
            reason: error.masked().to_string(),
            keyword: error.schema_path().to_string(),
            names: match error.kind() {
                ValidationErrorKind::Required { property } => {
                    Vec::from_iter(property.as_str().map(str::to_owned))
                }
                ValidationErrorKind::AdditionalProperties { unexpected } => unexpected.clone(),
                _ => Vec::new(),
            },
        })
    }

    /// Up to `wanted` values.
    fn refused(&self, writer: &[&'p Value], reader: &'p Value, wanted: usize) -> Vec<Value> {
        let writer = Parts::new(self.pair, writer);
        let reader = self.pair.resolve(reader);
        let question = (writer.addresses(), ptr::from_ref(reader), wanted);
        if let Some(known) = self.found.borrow().get(&question) {
            return known.clone();
        }
        if self.depth.get() > MAX_DEPTH
            || !spend(&self.steps, MAX_STEPS)
            || self.inclusion.includes(&writer, reader)
        {
            return Vec::new();
        }
        self.found.borrow_mut().insert(question.clone(), Vec::new());
        let mut found = Vec::new();
        let mut is_enough = |value: Value| {
            if !found.contains(&value)
                && self.instances.allows(&writer, &value)
                && self.reason(reader, &value).is_some()
            {
                found.push(value);
            }
            found.len() >= wanted
        };
        deeper(&self.depth, || {
            cases(&writer).iter().any(|case| {
                !self.inclusion.includes(case, reader)
                    && self.offer(case, reader, wanted, &mut is_enough)
            })
        });
        self.found.borrow_mut().insert(question, found.clone());
        found
    }

    /// The object with a further member for each branch that takes it, which that branch refuses.
    fn spoiled(
        &self,
        writer: &Parts<'p>,
        readers: &[&'p Value],
        mut object: Map<String, Value>,
    ) -> Map<String, Value> {
        for &branch in readers
            .iter()
            .filter(|reader| reader.get("properties").is_some())
        {
            if self.pair.accepts(branch, &object.clone().into()) == Some(true) {
                let mut free =
                    named(branch, "properties").filter(|(name, _)| !object.contains_key(*name));
                let refused = free.find_map(|(name, demand)| {
                    Some((
                        name.to_owned(),
                        self.refused(&writer.member(name), demand, 1).pop()?,
                    ))
                });
                object.extend(refused);
            }
        }
        object
    }

    /// Offers candidates until there are enough.
    fn offer(
        &self,
        writer: &Parts<'p>,
        reader: &'p Value,
        wanted: usize,
        is_enough: &mut dyn FnMut(Value) -> bool,
    ) -> bool {
        let certain = Parts::new(self.pair, &[reader]);
        let mut readers = variations(&certain);
        // The value may also have to fail what the writer bars.
        readers.extend(variations(writer).into_iter().filter(|it| !writer.has(it)));
        let has_choices = readers.len() > certain.all.len();
        let wanted = if has_choices { ALTERNATIVES } else { wanted };
        let mut candidates = self.instances.candidates(writer, &readers);
        if candidates.any(&mut *is_enough) {
            return true;
        }
        let near = [writer.all.as_slice(), &readers].concat();
        if writer.may_be("object") {
            let triggers = readers.iter().flat_map(|it| named(it, "dependentSchemas"));
            let triggers: Vec<_> = triggers.map(|(name, _)| name).collect();
            for name in self.instances.names(&near) {
                let demands = readers.iter().flat_map(|reader| {
                    let own = member(self.pair, reader, &name).unwrap_or_default();
                    let rest = reader.get("unevaluatedProperties");
                    let rest = rest.filter(|_| own.is_empty());
                    own.into_iter().chain(rest)
                });
                let own = writer.member(&name);
                let any = has_choices.then_some(&NOTHING);
                for value in (demands.chain(any)).flat_map(|it| self.refused(&own, it, wanted)) {
                    let mut objects = [name.as_str()]
                        .into_iter()
                        .chain(triggers.iter().copied())
                        .filter_map(|other| self.instances.object(writer, &[&name, other]));
                    if objects.any(|mut object| {
                        object.insert(name.clone(), value.clone());
                        is_enough(object.clone().into())
                            || has_choices
                                && is_enough(self.spoiled(writer, &readers, object).into())
                    }) {
                        return true;
                    }
                }
            }
        }
        if writer.may_be("array") {
            let distinct = writer.each("uniqueItems").next().is_some();
            for index in 0..=Parts::new(self.pair, &near).prefix() {
                let demands = readers.iter().flat_map(|reader| {
                    let own = item(reader, index).or(reader.get("unevaluatedItems"));
                    own.into_iter().chain(reader.get("contains"))
                });
                let own = writer.item(index);
                let least = writer.least("minItems").max(index as u64 + 1);
                for value in demands.flat_map(|it| self.refused(&own, it, wanted)) {
                    for length in [least, least.saturating_add(1)] {
                        let items = self.instances.array(writer, length, distinct);
                        if items.is_some_and(|mut items| {
                            items[index] = value.clone();
                            is_enough(items.into())
                        }) {
                            return true;
                        }
                    }
                }
            }
        }
        // A value that fits two branches of a `oneOf`, or what `not` bars, or a condition.
        let mut optional = readers.iter().filter(|reader| !certain.has(reader));
        optional.any(|other| {
            let both = writer.and(&[other]);
            !self.inclusion.is_empty(&both)
                && self
                    .instances
                    .candidates(&both, &readers)
                    .any(&mut *is_enough)
        })
    }
}

fn pattern(pair: &Pair, path: &str) -> String {
    let mut here = vec![pair.writer(), pair.reader()];
    let steps = path.split('/').skip(1).map(|step| {
        let name = split_last(&format!("/{step}")).1;
        let near = variations(&Parts::new(pair, &here));
        let is_declared = near.iter().any(|it| it["properties"].get(&name).is_some());
        let members = near
            .iter()
            .filter_map(|it| member(pair, it, &name))
            .flatten();
        let items = near.iter().filter_map(|it| item(it, name.parse().ok()?));
        here = members.chain(items).collect();
        if is_declared { step } else { "*" }
    });
    steps.flat_map(|step| ["/", step]).collect()
}
