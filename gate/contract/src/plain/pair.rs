//! Two bundles with one set of definitions, and what a validator says of their parts.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ptr;
use std::rc::Rc;

use jsonschema::{Draft, Validator};
use serde_json::{Map, Value, json};

use super::bundle::Bundle;
use super::dialect::{Holds, subschemas};
use crate::json::each_schema;

/// A schema of the pair, known by where it lies.
pub type Address = *const Value;

pub struct Pair {
    definitions: Vec<Value>,
    reader: usize,
    sameness: RefCell<HashMap<(Address, Address), bool>>,
    validators: RefCell<HashMap<Address, Option<Rc<Check>>>>,
    patterns: RefCell<HashMap<String, Option<Validator>>>,
}

pub struct Check {
    pub validator: Validator,
    /// False if it leaves out a pattern that does not compile.
    pub exact: bool,
}

impl Pair {
    /// A format counts on both sides if it does on either, so that a move to a later draft is no change.
    pub fn new(writer: &Bundle, reader: &Bundle) -> Self {
        let mut definitions = Vec::new();
        for bundle in [writer, reader] {
            let offset = definitions.len() as u64;
            for mut schema in bundle.definitions.iter().cloned() {
                each_schema(&mut schema, "", &mut |_, keywords| {
                    if let Some(index) = keywords.get("$ref").and_then(Value::as_u64) {
                        keywords.insert("$ref".to_owned(), (index + offset).into());
                    }
                    let mut dialects = writer.dialects.iter().chain(&reader.dialects);
                    if let Some(format) = keywords.get("format").and_then(Value::as_str)
                        && !dialects.any(|dialect| dialect.asserts_format(format))
                    {
                        keywords.remove("format");
                    }
                });
                definitions.push(schema);
            }
        }
        Self {
            definitions,
            reader: writer.definitions.len(),
            sameness: RefCell::default(),
            validators: RefCell::default(),
            patterns: RefCell::default(),
        }
    }

    pub fn writer(&self) -> &Value {
        &self.definitions[0]
    }

    pub fn reader(&self) -> &Value {
        &self.definitions[self.reader]
    }

    /// What a schema's `$ref` leads to.
    pub fn target(&self, schema: &Value) -> Option<&Value> {
        let index = usize::try_from(schema.get("$ref")?.as_u64()?).ok()?;
        self.definitions.get(index)
    }

    /// The schema that a bare reference stands for.
    pub fn resolve<'p>(&'p self, mut schema: &'p Value) -> &'p Value {
        while let Some(target) = self.target(schema)
            && schema.as_object().is_some_and(|all| all.len() == 1)
        {
            schema = target;
        }
        schema
    }

    /// Whether two schemas, and all that they refer to, are written alike. Such schemas can stand for each other
    /// anywhere, also under `not` and for what `unevaluatedProperties` sees.
    pub fn same(&self, left: &Value, right: &Value) -> bool {
        let mut known = self.sameness.borrow_mut();
        let (mut pending, mut seen) = (vec![(left, right)], HashSet::new());
        while let Some((one, other)) = pending.pop() {
            let (one, other) = (self.resolve(one), self.resolve(other));
            let key = (ptr::from_ref(one), ptr::from_ref(other));
            let alike = match known.get(&key) {
                Some(same) => *same,
                None => !seen.insert(key) || self.alike(one, other, &mut pending),
            };
            if !alike {
                let (left, right) = (self.resolve(left), self.resolve(right));
                known.insert((ptr::from_ref(left), ptr::from_ref(right)), false);
                return false;
            }
        }
        known.extend(seen.into_iter().map(|key| (key, true)));
        true
    }

    /// The same, for one keyword of two schemas.
    pub fn same_keyword(&self, keyword: &str, left: &Value, right: &Value) -> bool {
        let mut inner = Vec::new();
        match (left.get(keyword), right.get(keyword)) {
            (Some(left), Some(right)) => {
                line_up(keyword, left, right, &mut inner)
                    && inner.iter().all(|(left, right)| self.same(left, right))
            }
            (left, right) => left == right,
        }
    }

    /// A schema of 2020-12 that needs nothing else.
    pub fn document(&self, mut schema: Value) -> Value {
        let mut definitions = Map::new();
        let mut pending = link(&mut schema);
        while let Some(index) = pending.pop() {
            if !definitions.contains_key(&index.to_string()) {
                let mut definition = self.definitions[index].clone();
                pending.extend(link(&mut definition));
                definitions.insert(index.to_string(), definition);
            }
        }
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        schema
    }

    /// `schema` must be a part of the pair.
    pub fn check(&self, schema: &Value) -> Option<Rc<Check>> {
        let schema = self.resolve(schema);
        let make = || {
            let mut document = self.document(schema.clone());
            let exact = compile(&document);
            let is_exact = exact.is_some();
            let validator = exact.or_else(|| {
                each_schema(&mut document, "", &mut |_, keywords| {
                    let compiles = |pattern: &str| self.matches(pattern, "").is_some();
                    keywords.retain(|keyword, value| {
                        keyword != "pattern" || value.as_str().is_some_and(compiles)
                    });
                    if let Some(Value::Object(members)) = keywords.get_mut("patternProperties") {
                        members.retain(|pattern, _| compiles(pattern));
                    }
                });
                compile(&document)
            })?;
            Some(Rc::new(Check {
                validator,
                exact: is_exact,
            }))
        };
        let mut validators = self.validators.borrow_mut();
        let check = validators.entry(ptr::from_ref(schema));
        check.or_insert_with(make).clone()
    }

    /// `None` if that cannot be told for sure.
    pub fn accepts(&self, schema: &Value, value: &Value) -> Option<bool> {
        let check = self.check(schema).filter(|check| check.exact)?;
        Some(check.validator.is_valid(value))
    }

    /// `None` if the pattern does not compile.
    pub fn matches(&self, pattern: &str, text: &str) -> Option<bool> {
        let mut patterns = self.patterns.borrow_mut();
        let validator = patterns
            .entry(pattern.to_owned())
            .or_insert_with(|| compile(&json!({"pattern": pattern})));
        Some(validator.as_ref()?.is_valid(&text.into()))
    }

    /// Compares the keywords of two schemas, and adds the schemas inside them to `inner`.
    fn alike<'p>(
        &'p self,
        left: &'p Value,
        right: &'p Value,
        inner: &mut Vec<(&'p Value, &'p Value)>,
    ) -> bool {
        let (Value::Object(ours), Value::Object(theirs)) = (left, right) else {
            return left == right;
        };
        inner.extend(self.target(left).zip(self.target(right)));
        ours.len() == theirs.len()
            && ours.iter().all(|(keyword, value)| {
                theirs
                    .get(keyword)
                    .is_some_and(|other| keyword == "$ref" || line_up(keyword, value, other, inner))
            })
    }
}

/// Of what [`Pair::document`] gives.
pub fn is_recursive(document: &Value) -> bool {
    let mut open = HashMap::new();
    for (name, definition) in document["$defs"].as_object().into_iter().flatten() {
        let mut targets = Vec::new();
        each_schema(&mut definition.clone(), "", &mut |_, keywords| {
            let reference = keywords.get("$ref").and_then(Value::as_str);
            targets.extend(reference.map(str::to_owned));
        });
        open.insert(format!("#/$defs/{name}"), targets);
    }
    loop {
        let names: HashSet<_> = open.keys().cloned().collect();
        open.retain(|_, targets| targets.iter().any(|target| names.contains(target)));
        if open.len() == names.len() {
            return !open.is_empty();
        }
    }
}

fn line_up<'p>(
    keyword: &str,
    left: &'p Value,
    right: &'p Value,
    inner: &mut Vec<(&'p Value, &'p Value)>,
) -> bool {
    match (Holds::of(keyword), left, right) {
        (Holds::Data, ..) => left == right,
        (Holds::NamedSchemas, Value::Object(ours), Value::Object(theirs)) => {
            let shared = ours
                .iter()
                .filter_map(|(name, schema)| Some((schema, theirs.get(name)?)));
            inner.extend(shared);
            ours.len() == theirs.len() && ours.keys().all(|name| theirs.contains_key(name))
        }
        _ => {
            let (ours, theirs) = (subschemas(keyword, left), subschemas(keyword, right));
            let lined_up = ours.len() == theirs.len();
            inner.extend(ours.into_iter().zip(theirs));
            lined_up
        }
    }
}

/// Turns indexes into references to `$defs`, and gives them.
fn link(schema: &mut Value) -> Vec<usize> {
    let mut indexes = Vec::new();
    each_schema(schema, "", &mut |_, keywords| {
        if let Some(index) = keywords.get("$ref").and_then(Value::as_u64) {
            keywords.insert("$ref".to_owned(), format!("#/$defs/{index}").into());
            indexes.extend(usize::try_from(index));
        }
    });
    indexes
}

fn compile(document: &Value) -> Option<Validator> {
    jsonschema::options()
        .offline()
        .with_draft(Draft::Draft202012)
        .should_validate_formats(true)
        .build(document)
        .ok()
}
