//! From a schema to its shapes.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::node::{ANY, Alt, Field, Id, List, Node, Object};
use super::scalar::{Floats, Integers, Keys, Text};
use crate::error::Unfit;
use crate::json::{child, fragment_pointer};

/// Flattening several enums into one struct multiplies their variants.
const MAX_ALTERNATIVES: usize = 4096;
const MAX_TOTAL_ALTERNATIVES: usize = 500_000;
const MAX_REFERENCE_DEPTH: usize = 128;

/// The constraining keywords that no serde shape expresses.
const CONSTRAINTS: [&str; 15] = [
    "not",
    "if",
    "then",
    "else",
    "multipleOf",
    "contains",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "dependentRequired",
    "dependentSchemas",
    "propertyNames",
    "unevaluatedItems",
    "$dynamicRef",
];
/// What schemars gives for a decimal, when it is written and when it is read.
const DECIMAL: [&str; 2] = [r"^-?\d+(\.\d+)?$", r"^-?\d+(\.\d+)?([eE]\d+)?$"];

type Keywords = Map<String, Value>;

/// Every place of the schema, and which of them is the root.
pub fn nodes(schema: &Value) -> Result<(Vec<Node>, Id), Unfit> {
    let any_list = List {
        prefix: Vec::new(),
        rest: ANY,
        min: 0,
        max: u64::MAX,
        unique: false,
    };
    let any_map = Object {
        entries: vec![(Keys::Text(Text::ALL), ANY)],
        ..Object::default()
    };
    let every_kind = vec![
        Alt::Text(Text::ALL),
        Alt::Integer(Integers {
            min: i64::MIN.into(),
            max: u64::MAX.into(),
            nonzero: false,
        }),
        Alt::Float(Floats::ALL),
        Alt::Bool,
        Alt::List(any_list),
        Alt::Object(any_map),
        Alt::Null,
    ];
    let nodes = [vec![Alt::Any], every_kind].map(|alts| Node {
        alts,
        ..Node::default()
    });
    let mut parser = Parser {
        schema,
        nodes: nodes.into(),
        ids: HashMap::new(),
        constraints: Vec::new(),
        untaggable: Vec::new(),
        spent: 0,
    };
    let root = parser.place(String::new());
    let mut next = root;
    while let Some(node) = parser.nodes.get(next) {
        let alts = parser.alts(&node.pointer.clone(), 0)?;
        parser.nodes[next].alts = alts;
        parser.nodes[next].constraints = std::mem::take(&mut parser.constraints);
        parser.nodes[next].untaggable = std::mem::take(&mut parser.untaggable);
        next += 1;
    }
    Ok((parser.nodes, root))
}

struct Parser<'s> {
    schema: &'s Value,
    nodes: Vec<Node>,
    ids: HashMap<String, Id>,
    /// Of the place being parsed.
    constraints: Vec<Value>,
    untaggable: Vec<String>,
    spent: usize,
}

impl Parser<'_> {
    /// The place at `pointer`, which is parsed later. A bare reference is its target, so recursion closes.
    fn place(&mut self, mut pointer: String) -> Id {
        let annotation = |key: &String| {
            key.starts_with("x-")
                || [
                    "$ref",
                    "description",
                    "title",
                    "default",
                    "examples",
                    "deprecated",
                    "readOnly",
                    "writeOnly",
                ]
                .contains(&key.as_str())
        };
        let mut examples = Vec::new();
        for _ in 0..MAX_REFERENCE_DEPTH {
            examples.extend(
                self.schema
                    .pointer(&pointer)
                    .and_then(|schema| schema.get("examples")?.as_array())
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
            let bare = self
                .schema
                .pointer(&pointer)
                .and_then(Value::as_object)
                .filter(|keywords| keywords.keys().all(annotation));
            let Some(target) =
                bare.and_then(|keywords| fragment_pointer(keywords.get("$ref")?.as_str()?))
            else {
                break;
            };
            pointer = target;
        }
        let id = *self.ids.entry(pointer.clone()).or_insert_with(|| {
            self.nodes.push(Node {
                pointer,
                ..Node::default()
            });
            self.nodes.len() - 1
        });
        examples.retain(|example| !self.nodes[id].examples.contains(example));
        self.nodes[id].examples.extend(examples);
        id
    }

    fn alts(&mut self, at: &str, depth: usize) -> Result<Vec<Alt>, Unfit> {
        if depth > MAX_REFERENCE_DEPTH {
            return Err(Unfit::Malformed(format!(
                "`#{at}` refers to itself, or through more than {MAX_REFERENCE_DEPTH} other schemas"
            )));
        }
        let keywords = match self.schema.pointer(at) {
            Some(Value::Bool(true)) => return Ok(vec![Alt::Any]),
            Some(Value::Bool(false)) => return Ok(Vec::new()),
            Some(Value::Object(keywords)) => keywords,
            _ => {
                return Err(Unfit::Malformed(format!(
                    "a `$ref` leads to `#{at}`, where there is no schema"
                )));
            }
        };
        let mut alts = self.own_alts(keywords, at);

        if let Some(reference) = keywords.get("$ref").and_then(Value::as_str) {
            let target = fragment_pointer(reference).ok_or_else(|| {
                Unfit::Malformed(format!("the `$ref` at `#{at}` is not a local pointer"))
            })?;
            let referred = self.alts(&target, depth + 1)?;
            self.note_untaggable(keywords, &referred);
            alts = self.intersect(alts, referred, at)?;
        }
        for keyword in ["allOf", "oneOf", "anyOf"] {
            let Some(Value::Array(branches)) = keywords.get(keyword) else {
                continue;
            };
            let mut union = Vec::new();
            for index in 0..branches.len() {
                let branch = self.alts(&format!("{at}/{keyword}/{index}"), depth + 1)?;
                if keyword == "allOf" {
                    alts = self.intersect(alts, branch, at)?
                } else {
                    union.extend(branch)
                }
            }
            if keyword != "allOf" {
                alts = self.intersect(alts, union, at)?;
            }
        }
        self.spent += alts.len() + 1;
        if alts.len() > MAX_ALTERNATIVES || self.spent > MAX_TOTAL_ALTERNATIVES {
            return Err(too_many(at));
        }
        Ok(alts)
    }

    fn note_untaggable(&mut self, keywords: &Keywords, data: &[Alt]) {
        let no_object = |alt: &Alt| {
            matches!(
                alt,
                Alt::Bool | Alt::Integer(_) | Alt::Float(_) | Alt::Text(_) | Alt::List(_)
            )
        };
        if data.iter().any(no_object) {
            let fields = keywords.get("properties").and_then(Value::as_object);
            let tag =
                fields.and_then(|fields| fields.values().find_map(|field| field["const"].as_str()));
            self.untaggable.extend(tag.map(str::to_owned));
        }
    }

    fn own_alts(&mut self, keywords: &Keywords, at: &str) -> Vec<Alt> {
        let nonzero = keywords.get("not") == Some(&json!({"const": 0}));
        let unexpressed = CONSTRAINTS
            .iter()
            .filter(|keyword| !(nonzero && **keyword == "not"));
        self.constraints.extend(
            unexpressed.filter_map(|keyword| Some(json!({*keyword: keywords.get(*keyword)?}))),
        );

        let listed = keywords
            .get("const")
            .map(std::slice::from_ref)
            .or_else(|| Some(keywords.get("enum")?.as_array()?));
        if let Some(values) = listed {
            let own = values.iter().map(|value| {
                if value.is_null() {
                    Alt::Null
                } else {
                    Alt::Const(value.clone(), at.to_owned())
                }
            });
            let aliases = strings(keywords.get("x-variant-aliases"))
                .map(|alias| Alt::Const(alias.into(), String::new()));
            return own
                .chain(aliases)
                .chain(keywords.contains_key("x-other").then_some(Alt::Other))
                .collect();
        }
        let has = |names: &[&str]| names.iter().any(|name| keywords.contains_key(*name));
        let types: Vec<&str> = match keywords.get("type") {
            Some(Value::String(name)) => vec![name],
            Some(names) => strings(Some(names)).collect(),
            // serde's meaning: only a struct or a map has fields.
            None if has(&[
                "properties",
                "required",
                "additionalProperties",
                "unevaluatedProperties",
                "patternProperties",
            ]) =>
            {
                vec!["object"]
            }
            None => {
                // Validation attributes put these beside a `$ref`.
                let loose = [
                    "minimum",
                    "maximum",
                    "exclusiveMinimum",
                    "exclusiveMaximum",
                    "minLength",
                    "maxLength",
                    "pattern",
                    "format",
                    "items",
                    "prefixItems",
                    "minItems",
                    "maxItems",
                    "uniqueItems",
                ];
                self.constraints.extend(
                    loose
                        .iter()
                        .filter_map(|keyword| Some(json!({*keyword: keywords.get(*keyword)?}))),
                );
                return vec![Alt::Any];
            }
        };
        let unenforced = keywords.contains_key("x-unenforced");
        let alt = |name| match name {
            "integer" if unenforced => Alt::Integer(
                keywords
                    .get("format")
                    .and_then(Value::as_str)
                    .and_then(Integers::of_format)
                    .unwrap_or(Integers::ALL),
            ),
            "number" if unenforced => Alt::Float(Floats {
                single: floats(keywords).single,
                ..Floats::ALL
            }),
            "string" if unenforced => Alt::Text(Text::ALL),
            "array" if unenforced => Alt::List(List {
                min: 0,
                max: u64::MAX,
                ..self.list(keywords, at)
            }),
            "null" => Alt::Null,
            "boolean" => Alt::Bool,
            "integer" => Alt::Integer(Integers {
                nonzero,
                ..integers(keywords)
            }),
            "number" => Alt::Float(floats(keywords)),
            "string" => Alt::Text(text(keywords)),
            "array" => Alt::List(self.list(keywords, at)),
            _ => Alt::Object(self.object(keywords, at)),
        };
        types.into_iter().map(alt).collect()
    }

    fn list(&mut self, keywords: &Keywords, at: &str) -> List {
        let length = keywords
            .get("prefixItems")
            .and_then(Value::as_array)
            .map_or(0, Vec::len);
        let prefix = (0..length)
            .map(|index| self.place(format!("{at}/prefixItems/{index}")))
            .collect();
        let (min, mut max) = (
            count(keywords, "minItems", 0),
            count(keywords, "maxItems", u64::MAX),
        );
        let rest = match keywords.get("items") {
            Some(Value::Bool(false)) => {
                max = max.min(length as u64);
                ANY
            }
            Some(_) => self.place(format!("{at}/items")),
            None => ANY,
        };
        List {
            prefix,
            rest,
            min,
            max,
            unique: keywords.get("uniqueItems") == Some(&Value::Bool(true)),
        }
    }

    fn object(&mut self, keywords: &Keywords, at: &str) -> Object {
        let members = |keyword| {
            keywords
                .get(keyword)
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
        };
        let mut object = Object {
            pointer: at.to_owned(),
            ..Object::default()
        };
        for (name, schema) in members("properties") {
            let pointer = child(&format!("{at}/properties"), name);
            let aliases = strings(schema.get("x-aliases"))
                .map(str::to_owned)
                .collect();
            object.fields.insert(
                name.clone(),
                Field {
                    node: self.place(pointer.clone()),
                    pointer,
                    required: false,
                    aliases,
                },
            );
        }
        for name in strings(keywords.get("required")) {
            let unlisted = || Field {
                pointer: at.to_owned(),
                node: ANY,
                required: true,
                aliases: Vec::new(),
            };
            object
                .fields
                .entry(name.to_owned())
                .or_insert_with(unlisted)
                .required = true;
        }
        let key_format = keywords.get("x-key-format").and_then(Value::as_str);
        for (pattern, _) in members("patternProperties") {
            let range = key_format
                .and_then(Integers::of_format)
                .unwrap_or(Integers::ALL);
            let keys = match pattern.as_str() {
                r"^\d+$" => Keys::Integer(Integers { min: 0, ..range }),
                r"^-?\d+$" => Keys::Integer(range),
                _ => Keys::Text(text(&Keywords::from_iter([(
                    "pattern".to_owned(),
                    pattern.as_str().into(),
                )]))),
            };
            object.entries.push((
                keys,
                self.place(child(&format!("{at}/patternProperties"), pattern)),
            ));
        }
        for keyword in ["additionalProperties", "unevaluatedProperties"] {
            match keywords.get(keyword) {
                Some(Value::Bool(false)) => object.closed = Some(format!("{at}/{keyword}")),
                Some(_) => {
                    let keys = Keys::Text(Text {
                        format: key_format.map(str::to_owned),
                        ..Text::ALL
                    });
                    object
                        .entries
                        .push((keys, self.place(format!("{at}/{keyword}"))));
                }
                None => {}
            }
        }
        object
    }

    /// Both at once, as `flatten` and an internal tag put two structs in one object.
    fn intersect(&mut self, left: Vec<Alt>, right: Vec<Alt>, at: &str) -> Result<Vec<Alt>, Unfit> {
        match (left.as_slice(), right.as_slice()) {
            ([Alt::Any], _) => return Ok(right),
            (_, [Alt::Any]) => return Ok(left),
            _ if left.len() * right.len() > MAX_ALTERNATIVES => return Err(too_many(at)),
            _ => {}
        }
        let mut alts = Vec::new();
        for pair in left
            .iter()
            .flat_map(|left| right.iter().map(move |right| (left, right)))
        {
            alts.extend(match pair {
                (Alt::Any, alt) | (alt, Alt::Any) => Some(alt.clone()),
                (Alt::Object(left), Alt::Object(right)) => {
                    Some(Alt::Object(self.merge(left, right, at)))
                }
                (Alt::Integer(left), Alt::Integer(right)) => {
                    Some(Alt::Integer(left.intersect(*right)))
                }
                (Alt::Null, Alt::Null) => Some(Alt::Null),
                (left, right) if disjoint(left, right) => None,
                (
                    Alt::Text(Text {
                        format: None,
                        pattern: None,
                        min: 0,
                        max: u64::MAX,
                    }),
                    alt,
                ) => Some(alt.clone()),
                (alt, _) => {
                    self.leave_to_prover(at);
                    Some(alt.clone())
                }
            });
        }
        Ok(alts)
    }

    fn merge(&mut self, left: &Object, right: &Object, at: &str) -> Object {
        let mut merged = left.clone();
        let is_tag = |field: &Field| {
            self.schema
                .pointer(&field.pointer)
                .is_some_and(|schema| schema["const"].is_string())
        };
        let repeated = right.fields.iter().find(|(name, field)| {
            left.fields.get(*name).is_some_and(|known| {
                known.node != ANY && field.node != ANY && (is_tag(known) || is_tag(field))
            })
        });
        merged.repeated = repeated
            .map(|(name, _)| name)
            .or(left.repeated.as_ref())
            .or(right.repeated.as_ref())
            .cloned();
        for (name, field) in &right.fields {
            let known = merged
                .fields
                .entry(name.clone())
                .or_insert_with(|| field.clone());
            if known.node == ANY {
                *known = Field {
                    required: known.required,
                    ..field.clone()
                };
            } else if field.node != ANY
                && self.schema.pointer(&known.pointer) != self.schema.pointer(&field.pointer)
            {
                self.leave_to_prover(at);
            }
            known.required |= field.required;
        }
        merged.entries.extend(right.entries.iter().cloned());
        merged.closed = merged.closed.or_else(|| right.closed.clone());
        merged
    }

    /// A reference among the constraints means that equal text proves nothing.
    fn leave_to_prover(&mut self, at: &str) {
        self.constraints.push(json!({"$ref": at}));
    }
}

fn too_many(at: &str) -> Unfit {
    Unfit::TooLarge(format!(
        "`#{at}` takes it past {MAX_ALTERNATIVES} alternatives in one place, or {MAX_TOTAL_ALTERNATIVES} in all"
    ))
}

fn disjoint(left: &Alt, right: &Alt) -> bool {
    let kind = |alt: &Alt| match alt {
        Alt::Null | Alt::Any => 0,
        Alt::Bool | Alt::Const(Value::Bool(_), _) => 1,
        Alt::Integer(_) | Alt::Float(_) | Alt::Const(Value::Number(_), _) => 2,
        Alt::Text(_) | Alt::Other | Alt::Const(Value::String(_), _) => 3,
        Alt::List(_) | Alt::Const(Value::Array(_), _) => 4,
        Alt::Object(_) | Alt::Const(..) => 5,
    };
    kind(left) != kind(right)
}

fn strings(list: Option<&Value>) -> impl Iterator<Item = &str> {
    list.and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

fn count(keywords: &Keywords, keyword: &str, default: u64) -> u64 {
    keywords
        .get(keyword)
        .and_then(Value::as_u64)
        .unwrap_or(default)
}

fn integers(keywords: &Keywords) -> Integers {
    let exact = |keyword| keywords.get(keyword)?.as_number()?.as_i128();
    // The bounds as floats are right for fractions, and too coarse for large integers.
    let coarse = floats(keywords).whole();
    let min = exact("minimum")
        .max(exact("exclusiveMinimum").map(|min| min + 1))
        .unwrap_or(coarse.min);
    let max = [
        exact("maximum"),
        exact("exclusiveMaximum").map(|max| max - 1),
    ]
    .into_iter()
    .flatten()
    .min()
    .unwrap_or(coarse.max);
    let typed = keywords
        .get("format")
        .and_then(Value::as_str)
        .and_then(Integers::of_format);
    typed.unwrap_or(Integers::ALL).intersect(Integers {
        min,
        max,
        nonzero: false,
    })
}

fn floats(keywords: &Keywords) -> Floats {
    let bound = |keyword| keywords.get(keyword).and_then(Value::as_f64);
    Floats {
        single: keywords
            .get("format")
            .is_some_and(|format| format == "float"),
        min: bound("minimum")
            .unwrap_or(f64::MIN)
            .max(bound("exclusiveMinimum").map_or(f64::MIN, f64::next_up)),
        max: bound("maximum")
            .unwrap_or(f64::MAX)
            .min(bound("exclusiveMaximum").map_or(f64::MAX, f64::next_down)),
    }
}

fn text(keywords: &Keywords) -> Text {
    let word = |keyword| {
        keywords
            .get(keyword)
            .and_then(Value::as_str)
            .map(str::to_owned)
    };
    let (format, pattern) = match word("pattern") {
        Some(pattern) if DECIMAL.contains(&pattern.as_str()) => (Some("decimal".to_owned()), None),
        pattern => (word("format"), pattern),
    };
    Text {
        format,
        pattern,
        min: count(keywords, "minLength", 0),
        max: count(keywords, "maxLength", u64::MAX),
    }
}
