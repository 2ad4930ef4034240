//! Schemas that all hold for one value.

use std::ptr;
use std::sync::LazyLock;

use serde_json::{Value, json};

use super::pair::{Address, Pair};

pub static ANYTHING: Value = Value::Bool(true);
pub static NOTHING: Value = Value::Bool(false);

/// The kinds of value. Here a `number` is one that is no integer.
pub const KINDS: [&str; 7] = [
    "string", "integer", "number", "boolean", "object", "array", "null",
];

/// With all that they bring in through `$ref` and `allOf`.
#[derive(Clone)]
pub struct Parts<'p> {
    pair: &'p Pair,
    pub all: Vec<&'p Value>,
    /// How many of them come first, and imply the rest.
    given: usize,
}

impl<'p> Parts<'p> {
    pub fn new(pair: &'p Pair, schemas: &[&'p Value]) -> Self {
        let mut all: Vec<&Value> = Vec::new();
        let add = |all: &mut Vec<&'p Value>, schema: &'p Value| {
            let schema = pair.resolve(schema);
            if !all.iter().any(|part| ptr::eq(*part, schema)) {
                all.push(schema);
            }
        };
        schemas.iter().for_each(|schema| add(&mut all, schema));
        let (given, mut next) = (all.len(), 0);
        while let Some(&part) = all.get(next) {
            for inner in pair.target(part).into_iter().chain(list(part, "allOf")) {
                add(&mut all, inner);
            }
            next += 1;
        }
        Self { pair, all, given }
    }

    pub fn given(&self) -> &[&'p Value] {
        &self.all[..self.given]
    }

    pub fn and(&self, more: &[&'p Value]) -> Self {
        Self::new(self.pair, &[self.given(), more].concat())
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.given().iter().copied().map(ptr::from_ref).collect()
    }

    pub fn has(&self, schema: &Value) -> bool {
        let schema = self.pair.resolve(schema);
        self.all.iter().any(|part| ptr::eq(*part, schema))
    }

    /// A keyword's value in each part that has it.
    pub fn each<'s>(&'s self, keyword: &'s str) -> impl Iterator<Item = &'p Value> + 's {
        self.all.iter().filter_map(move |part| part.get(keyword))
    }

    pub fn kinds(&self) -> Vec<&'static str> {
        KINDS.into_iter().filter(|kind| self.may_be(kind)).collect()
    }

    pub fn may_be(&self, kind: &str) -> bool {
        self.all.iter().all(|part| {
            let members = part.get("enum").and_then(Value::as_array);
            **part != false
                && part.get("type").is_none_or(|types| admits(types, kind))
                && members.is_none_or(|members| members.iter().any(|it| kind_of(it) == kind))
        })
    }

    /// One for each kind of value, if there are several.
    pub fn by_kind(&self) -> Option<Vec<Self>> {
        static TYPES: LazyLock<[Value; 7]> =
            LazyLock::new(|| KINDS.map(|kind| json!({"type": [kind]})));
        let is_whole = !self.may_be("number");
        let cases: Vec<_> = KINDS
            .iter()
            .zip(&*TYPES)
            .filter(|(kind, _)| self.may_be(kind) && (**kind != "integer" || is_whole))
            .map(|(_, schema)| self.and(&[schema]))
            .collect();
        (cases.len() > 1).then_some(cases)
    }

    /// One for each branch of the first `anyOf` or `oneOf` of which no branch is a part yet.
    pub fn by_branch(&self) -> Option<Vec<Self>> {
        let choices = self.each("oneOf").chain(self.each("anyOf"));
        let open = choices
            .filter_map(Value::as_array)
            .find(|branches| !branches.iter().any(|branch| self.has(branch)))?;
        Some(open.iter().map(|branch| self.and(&[branch])).collect())
    }

    pub fn required(&self) -> Vec<&'p str> {
        let names = self.all.iter().flat_map(|part| list(part, "required"));
        names.filter_map(Value::as_str).collect()
    }

    /// The least that an upper limit such as `maxItems` is.
    pub fn most(&self, keyword: &str) -> u64 {
        let limits = self.each(keyword).filter_map(Value::as_u64);
        limits.min().unwrap_or(u64::MAX)
    }

    pub fn least(&self, keyword: &str) -> u64 {
        let limits = self.each(keyword).filter_map(Value::as_u64);
        limits.max().unwrap_or(0)
    }

    /// Schemas that hold for a member. Any that might not are left out.
    pub fn member(&self, name: &str) -> Vec<&'p Value> {
        let schemas = self.all.iter().map(|part| member(self.pair, part, name));
        schemas.flatten().flatten().collect()
    }

    pub fn item(&self, index: usize) -> Vec<&'p Value> {
        let schemas = self.all.iter().map(|part| item(part, index));
        schemas.flatten().collect()
    }

    /// The length of the longest tuple.
    pub fn prefix(&self) -> usize {
        let lengths = self.all.iter().map(|part| list(part, "prefixItems").len());
        lengths.max().unwrap_or(0)
    }
}

pub fn list<'p>(schema: &'p Value, keyword: &str) -> &'p [Value] {
    let items = schema.get(keyword).and_then(Value::as_array);
    items.map_or(&[], Vec::as_slice)
}

pub fn named<'p>(
    schema: &'p Value,
    keyword: &str,
) -> impl Iterator<Item = (&'p str, &'p Value)> + use<'p> {
    let members = schema.get(keyword).and_then(Value::as_object);
    let members = members.into_iter().flatten();
    members.map(|(name, schema)| (name.as_str(), schema))
}

/// What a schema's own keywords ask of a member. `None` if a pattern does not compile.
pub fn member<'p>(pair: &Pair, schema: &'p Value, name: &str) -> Option<Vec<&'p Value>> {
    let declared = schema.get("properties").and_then(|all| all.get(name));
    let mut schemas = Vec::from_iter(declared);
    for (pattern, inner) in named(schema, "patternProperties") {
        schemas.extend(pair.matches(pattern, name)?.then_some(inner));
    }
    if schemas.is_empty() {
        schemas.extend(schema.get("additionalProperties"));
    }
    Some(schemas)
}

pub fn item(schema: &Value, index: usize) -> Option<&Value> {
    let prefix = list(schema, "prefixItems");
    prefix.get(index).or(schema.get("items"))
}

/// Whether the value of `type` takes a kind.
pub fn admits(types: &Value, kind: &str) -> bool {
    let mut types = types.as_array().into_iter().flatten();
    types.any(|name| name == kind || (name == "number" && kind == "integer"))
}

/// The kinds of value that a keyword constrains.
pub fn subjects(keyword: &str) -> &'static [&'static str] {
    match keyword {
        "minLength" | "maxLength" | "pattern" | "format" => &["string"],
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => {
            &["integer", "number"]
        }
        "items" | "prefixItems" | "minItems" | "maxItems" | "uniqueItems" | "contains"
        | "minContains" | "maxContains" | "unevaluatedItems" => &["array"],
        "properties"
        | "patternProperties"
        | "additionalProperties"
        | "required"
        | "minProperties"
        | "maxProperties"
        | "propertyNames"
        | "dependentRequired"
        | "dependentSchemas"
        | "unevaluatedProperties" => &["object"],
        _ => &KINDS,
    }
}

fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|it| it.fract() != 0.0) => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
