//! Values for a schema, always the same ones. A validator has the last word on each.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use jsonschema::ValidationError;
use serde_json::{Map, Value, json};

use super::budget::{deeper, spend};
use super::inclusion::Inclusion;
use super::pair::{Address, Pair};
use super::parts::{ANYTHING, NOTHING, Parts, list, named};
use super::scalar::{numbers, strings, witnesses};

const MAX_CASES: usize = 256;
const MAX_DEPTH: usize = 60;
const MAX_STEPS: usize = 20_000;
const MAX_LENGTH: u64 = 70_000;
/// Required members that share a definition can double a value's size at each level.
const MAX_VALUES: usize = 100_000;
const GAP: &str = "\0gap";

/// Whether a mark may stand for a value that cannot be made, as for an intricate pattern.
#[derive(Clone, Copy, PartialEq)]
pub enum Gaps {
    Refused,
    Allowed,
}

pub struct Instances<'p, 'i> {
    pair: &'p Pair,
    inclusion: &'i Inclusion<'p>,
    gaps: Gaps,
    plain: RefCell<HashMap<Vec<Address>, Option<Value>>>,
    depth: Cell<usize>,
    steps: Cell<usize>,
}

impl<'p, 'i> Instances<'p, 'i> {
    pub fn new(pair: &'p Pair, inclusion: &'i Inclusion<'p>, gaps: Gaps) -> Self {
        Self {
            pair,
            inclusion,
            gaps,
            plain: RefCell::default(),
            depth: Cell::new(0),
            steps: Cell::new(0),
        }
    }

    pub fn allows(&self, parts: &Parts<'p>, value: &Value) -> bool {
        let at_gap = |error: ValidationError| **error.instance() == GAP;
        parts.given().iter().all(|part| {
            self.pair.check(part).is_some_and(|check| {
                check.validator.is_valid(value)
                    || (has_gap(value) && check.validator.iter_errors(value).all(at_gap))
            })
        })
    }

    /// A small value that all the schemas allow.
    pub fn plain(&self, schemas: &[&'p Value]) -> Option<Value> {
        let parts = Parts::new(self.pair, schemas);
        if let Some(known) = self.plain.borrow().get(&parts.addresses()) {
            return known.clone();
        }
        if self.depth.get() > MAX_DEPTH || !spend(&self.steps, MAX_STEPS) {
            return None;
        }
        self.plain.borrow_mut().insert(parts.addresses(), None);
        let made = deeper(&self.depth, || {
            cases(&parts).iter().find_map(|case| {
                self.candidates(case, &[])
                    .find(|value| size(value) < MAX_VALUES && self.allows(&parts, value))
            })
        });
        let may_skip = || self.gaps == Gaps::Allowed && !self.inclusion.includes(&parts, &NOTHING);
        let value = made.or_else(|| may_skip().then(|| GAP.into()));
        self.plain
            .borrow_mut()
            .insert(parts.addresses(), value.clone());
        value
    }

    /// Values that the parts may allow, at their own limits and at those of `others`.
    pub fn candidates<'s>(
        &'s self,
        parts: &'s Parts<'p>,
        others: &'s [&'p Value],
    ) -> impl Iterator<Item = Value> + 's {
        let members = parts.each("enum").find_map(Value::as_array);
        let kinds = members.map_or_else(|| parts.kinds(), |_| Vec::new());
        let near: Vec<_> = [&variations(parts), others].concat();
        let listed = others.iter().flat_map(|other| list(other, "enum"));
        let made = kinds.into_iter().flat_map(move |kind| match kind {
            "string" => strings(self.pair, parts, &near),
            "integer" | "number" => numbers(&near, kind == "integer"),
            "boolean" => vec![json!(true), json!(false)],
            "object" => self.objects(parts, &near),
            "array" => self.arrays(parts, &near),
            _ => vec![Value::Null],
        });
        let members = members.into_iter().flatten().cloned();
        members.chain(made).chain(listed.cloned())
    }

    /// With the named members, and what else it must have.
    pub fn object(&self, parts: &Parts<'p>, names: &[&str]) -> Option<Map<String, Value>> {
        let mut pending = [&parts.required(), names].concat();
        let mut object = Map::new();
        while let Some(name) = pending.pop() {
            if !object.contains_key(name) {
                object.insert(name.to_owned(), self.plain(&parts.member(name))?);
                let needed = parts.each("dependentRequired");
                let needed = needed.flat_map(|all| list(all, name));
                pending.extend(needed.filter_map(Value::as_str));
            }
        }
        Some(self.grow(parts, object, parts.least("minProperties")))
    }

    pub fn array(&self, parts: &Parts<'p>, length: u64, distinct: bool) -> Option<Vec<Value>> {
        let length = usize::try_from(length)
            .ok()
            .filter(|_| length <= MAX_LENGTH)?;
        let needed = usize::try_from(parts.least("minContains").max(1)).ok()?;
        let mut items: Vec<Value> = Vec::new();
        let mut values = 0;
        for index in 0..length {
            let mut schemas = parts.item(index);
            schemas.extend(parts.each("contains").filter(|_| length - index <= needed));
            let mut item = self.plain(&schemas)?;
            if distinct && items.contains(&item) {
                let own = Parts::new(self.pair, &schemas);
                let counted = [json!(index), json!(index.to_string()), json!({"n": index})];
                let is_new = |value: &Value| !items.contains(value) && self.allows(&own, value);
                let may_go_on = self.depth.get() <= MAX_DEPTH && spend(&self.steps, MAX_STEPS);
                item = may_go_on.then_some(()).and_then(|()| {
                    counted.into_iter().find(is_new).or_else(|| {
                        deeper(&self.depth, || {
                            let cases = cases(&own);
                            (cases.iter()).find_map(|case| self.candidates(case, &[]).find(is_new))
                        })
                    })
                })?;
            }
            values += size(&item);
            items.push(Some(item).filter(|_| values < MAX_VALUES)?);
        }
        Some(items)
    }

    /// The names that the schemas speak of, and a few that they do not.
    pub fn names(&self, schemas: &[&'p Value]) -> Vec<String> {
        let mut names = Vec::new();
        for schema in schemas {
            for keyword in ["properties", "dependentRequired", "dependentSchemas"] {
                names.extend(named(schema, keyword).map(|(name, _)| name.to_owned()));
            }
            let required = list(schema, "required").iter().filter_map(Value::as_str);
            names.extend(required.map(str::to_owned));
        }
        for schema in schemas {
            for (pattern, _) in named(schema, "patternProperties") {
                for name in witnesses(pattern) {
                    names.extend([format!("{name}a"), format!("a{name}"), name]);
                }
            }
            if let Some(rule) = schema.get("propertyNames") {
                let rule = Parts::new(self.pair, &[rule]);
                let allowed = rule.each("enum").filter_map(Value::as_array).flatten();
                let allowed = allowed.cloned().chain(strings(self.pair, &rule, &rule.all));
                names.extend(allowed.filter_map(|name| Some(name.as_str()?.to_owned())));
            }
        }
        names.extend(["other", "0", "Other name", "two\nlines"].map(str::to_owned));
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(name.clone()));
        names
    }

    fn objects(&self, parts: &Parts<'p>, near: &[&'p Value]) -> Vec<Value> {
        let Some(least) = self.object(parts, &[]) else {
            return Vec::new();
        };
        let mut objects = vec![least.clone()];
        for schema in near {
            let required = list(schema, "required").iter().filter_map(Value::as_str);
            let required: Vec<_> = required.collect();
            if required.iter().any(|name| !least.contains_key(*name)) {
                objects.extend(self.object(parts, &required));
            }
            let triggers = named(schema, "dependentRequired");
            for (name, _) in triggers.chain(named(schema, "dependentSchemas")) {
                objects.extend(self.object(parts, &[name]));
            }
            if let Some(most) = schema.get("maxProperties").and_then(Value::as_u64) {
                objects.push(self.grow(parts, least.clone(), most.saturating_add(1)));
            }
            if schema.get("propertyNames").is_some() || schema.get("enum").is_some() {
                let names = self.names(near);
                objects.extend(names.iter().filter_map(|name| self.object(parts, &[name])));
            }
        }
        objects.into_iter().map(Value::Object).collect()
    }

    fn grow(
        &self,
        parts: &Parts<'p>,
        mut object: Map<String, Value>,
        size: u64,
    ) -> Map<String, Value> {
        if size <= object.len() as u64 || size > MAX_LENGTH {
            return object;
        }
        let names = self.names(&parts.all);
        let stems = names.iter().rev().take(6);
        let counted = stems.flat_map(|stem| (0..size).map(move |count| format!("{stem}{count}")));
        let rule = Parts::new(self.pair, &parts.each("propertyNames").collect::<Vec<_>>());
        for name in names.iter().cloned().chain(counted) {
            if (object.len() as u64) < size
                && !object.contains_key(&name)
                && self.allows(&rule, &name.as_str().into())
                && let Some(value) = self.plain(&parts.member(&name))
            {
                object.insert(name, value);
            }
        }
        object
    }

    fn arrays(&self, parts: &Parts<'p>, near: &[&'p Value]) -> Vec<Value> {
        let least = parts.least("minItems");
        let mut lengths = vec![least, parts.least("minContains")];
        for schema in near {
            let limit = |keyword: &str| schema.get(keyword).and_then(Value::as_u64);
            let limits = [limit("maxItems"), limit("maxContains")];
            let above = limits
                .into_iter()
                .flatten()
                .map(|most| most.saturating_add(1));
            lengths.extend(above.chain(limit("minItems")));
            if ["uniqueItems", "contains", "enum"].map(|keyword| schema.get(keyword)) != [None; 3] {
                lengths.extend([1, 2]);
            }
        }
        lengths.retain(|length| (least..=parts.most("maxItems")).contains(length));
        lengths.sort_unstable();
        lengths.dedup();
        let distinct = parts.each("uniqueItems").next().is_some();
        let arrays = lengths.into_iter();
        let arrays = arrays.filter_map(|length| self.array(parts, length, distinct));
        arrays.map(Value::Array).collect()
    }
}

/// The parts with one branch of each choice, and one arm of each condition.
pub fn cases<'p>(parts: &Parts<'p>) -> Vec<Parts<'p>> {
    let (mut pending, mut cases) = (vec![parts.clone()], Vec::new());
    while let Some(case) = pending.pop().filter(|_| cases.len() < MAX_CASES) {
        match case.by_branch() {
            Some(branches) => pending.extend(branches.into_iter().rev()),
            None => cases.push(case),
        }
    }
    let mut armed = Vec::new();
    for case in &cases {
        for part in &case.all {
            if let Some(condition) = part.get("if") {
                let arm = |arm: &str| part.get(arm).unwrap_or(&ANYTHING);
                armed.push(case.and(&[condition, arm("then")]));
                armed.push(case.and(&[arm("else")]));
            }
        }
    }
    cases.extend(armed.into_iter().take(MAX_CASES));
    cases
}

/// The parts, and every schema inside them that is applied to the same value.
pub fn variations<'p>(parts: &Parts<'p>) -> Vec<&'p Value> {
    let mut all = parts.clone();
    loop {
        let inner = all.all.iter().flat_map(|part| {
            let single = ["not", "if", "then", "else"].map(|keyword| part.get(keyword));
            let dependent = named(part, "dependentSchemas").map(|(_, schema)| schema);
            let branches = list(part, "anyOf").iter().chain(list(part, "oneOf"));
            branches
                .chain(single.into_iter().flatten())
                .chain(dependent)
        });
        let more: Vec<_> = inner.filter(|schema| !all.has(schema)).collect();
        if more.is_empty() || all.all.len() > MAX_CASES {
            return all.all;
        }
        all = all.and(&more);
    }
}

pub fn has_gap(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_gap),
        Value::Object(members) => members.values().any(has_gap),
        _ => value == GAP,
    }
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => members.values().map(size).sum(),
        Value::String(text) => text.len() / 64,
        _ => 0,
    }
}
