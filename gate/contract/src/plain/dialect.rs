//! The drafts of JSON Schema, and each one's keywords in the spelling of 2020-12.

use jsonschema::Draft;
use serde_json::{Map, Value, json};

use crate::json::{child, compact};

pub type Keywords = Map<String, Value>;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Standard(Draft),
    /// No `$schema`. Every draft's spelling counts.
    Unstated,
    /// A `$schema` of the team's own. Every draft's spelling counts, and so does `format`.
    Custom,
}

/// What a keyword holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Schema,
    Schemas,
    NamedSchemas,
    Data,
}

impl Holds {
    pub fn of(keyword: &str) -> Self {
        match keyword {
            "additionalProperties"
            | "unevaluatedProperties"
            | "propertyNames"
            | "items"
            | "unevaluatedItems"
            | "contains"
            | "not"
            | "if"
            | "then"
            | "else" => Self::Schema,
            "allOf" | "anyOf" | "oneOf" | "prefixItems" => Self::Schemas,
            "properties" | "patternProperties" | "dependentSchemas" => Self::NamedSchemas,
            _ => Self::Data,
        }
    }
}

/// The keyword of a schema that is wrong, and what it should be.
pub struct Mistake {
    pub keyword: String,
    pub expected: &'static str,
}

/// A keyword of 2020-12, with the step to it in the schema as written.
pub struct Respelled {
    pub keyword: String,
    pub step: String,
    pub value: Value,
}

impl Dialect {
    /// The dialect that a schema states, or else this one. Drafts before 4 have none.
    pub fn within(self, schema: &Value) -> Option<Self> {
        let Some(uri) = schema.get("$schema").and_then(Value::as_str) else {
            return Some(self);
        };
        let uri = uri.replace("/hyper-schema", "/schema");
        let is_early = |draft| uri.contains(&format!("json-schema.org/draft-0{draft}/"));
        match Draft::from_schema_uri(&uri) {
            _ if (0..4).any(is_early) => None,
            Draft::Unknown => Some(Self::Custom),
            draft => Some(Self::Standard(draft)),
        }
    }

    /// Whether the keywords beside a `$ref` are ignored.
    pub fn ref_stands_alone(self) -> bool {
        matches!(
            self,
            Self::Standard(Draft::Draft4 | Draft::Draft6 | Draft::Draft7)
        )
    }

    pub fn asserts_format(self, format: &str) -> bool {
        let known = |draft| jsonschema::options().is_known_format(draft, format);
        match self {
            Self::Custom => known(Draft::Draft202012),
            Self::Standard(draft) => self.ref_stands_alone() && known(draft),
            Self::Unstated => false,
        }
    }

    pub fn has(self, keyword: &str) -> bool {
        let drafts = [
            Draft::Draft4,
            Draft::Draft6,
            Draft::Draft7,
            Draft::Draft201909,
            Draft::Draft202012,
        ];
        let since = match keyword {
            "const" | "contains" | "propertyNames" => 1,
            "if" | "then" | "else" => 2,
            "dependentRequired"
            | "dependentSchemas"
            | "minContains"
            | "maxContains"
            | "unevaluatedProperties"
            | "unevaluatedItems"
            | "$recursiveRef" => 3,
            "prefixItems" | "$dynamicRef" => 4,
            _ => 0,
        };
        !drafts[..since]
            .iter()
            .any(|draft| self == Self::Standard(*draft))
    }

    /// The keywords that constrain a value, but for references. The schemas inside them stay as written.
    pub fn respell(self, keywords: &Keywords) -> Result<Vec<Respelled>, Mistake> {
        let mut respelled = Vec::new();
        let is_tuple = keywords.get("items").is_some_and(Value::is_array);
        let is_set = |flag: &str| keywords.get(flag) == Some(&Value::Bool(true));
        for (written, value) in keywords.iter().filter(|(keyword, _)| self.has(keyword)) {
            let mistake = |expected| Mistake {
                keyword: written.clone(),
                expected,
            };
            let spellings = match (written.as_str(), value) {
                ("items", Value::Array(items)) if items.is_empty() => vec![],
                ("items", Value::Array(_)) => vec![("prefixItems", value.clone())],
                ("additionalItems", _) if is_tuple => vec![("items", value.clone())],
                ("minimum", _) if is_set("exclusiveMinimum") => {
                    vec![("exclusiveMinimum", value.clone())]
                }
                ("maximum", _) if is_set("exclusiveMaximum") => {
                    vec![("exclusiveMaximum", value.clone())]
                }
                ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_))
                | ("uniqueItems", Value::Bool(false)) => vec![],
                ("const", _) => vec![("enum", json!([value]))],
                ("type", Value::String(_)) => vec![("type", json!([value]))],
                ("dependencies", Value::Object(members)) => {
                    let (names, schemas): (Keywords, Keywords) = members
                        .clone()
                        .into_iter()
                        .partition(|(_, needed)| needed.is_array());
                    [("dependentRequired", names), ("dependentSchemas", schemas)]
                        .into_iter()
                        .filter(|(_, members)| !members.is_empty())
                        .map(|(keyword, members)| (keyword, members.into()))
                        .collect()
                }
                ("dependencies", _) => return Err(mistake("an object")),
                (keyword, _) if form(keyword, value).is_some() => vec![(keyword, value.clone())],
                _ => vec![],
            };
            for (keyword, mut value) in spellings {
                if let Some((false, expected)) = form(keyword, &value) {
                    return Err(mistake(expected));
                }
                if let ("type" | "enum" | "required", Value::Array(set)) = (keyword, &mut value) {
                    set.sort_by_cached_key(compact);
                    set.dedup();
                }
                respelled.push(Respelled {
                    keyword: keyword.to_owned(),
                    step: child("", written),
                    value,
                });
            }
        }
        Ok(respelled)
    }
}

/// The schemas directly inside a keyword's value.
pub fn subschemas<'v>(keyword: &str, value: &'v Value) -> Vec<&'v Value> {
    match (Holds::of(keyword), value) {
        (Holds::Schema, _) => vec![value],
        (Holds::Schemas, Value::Array(items)) => items.iter().collect(),
        (Holds::NamedSchemas, Value::Object(members)) => members.values().collect(),
        _ => Vec::new(),
    }
}

/// Whether a value fits its keyword, and what would. A keyword that constrains nothing has no form.
fn form(keyword: &str, value: &Value) -> Option<(bool, &'static str)> {
    const TYPES: [&str; 7] = [
        "null", "boolean", "integer", "number", "string", "array", "object",
    ];
    let is_list = |value: &Value, of: &dyn Fn(&str) -> bool| {
        value
            .as_array()
            .is_some_and(|items| items.iter().all(|item| item.as_str().is_some_and(of)))
    };
    let is_filled = value.as_array().is_some_and(|items| !items.is_empty());
    Some(match (Holds::of(keyword), keyword) {
        (Holds::Schema, _) => (true, "a schema"),
        (Holds::Schemas, _) => (is_filled, "a list of one or more schemas"),
        (Holds::NamedSchemas, _) => (value.is_object(), "an object"),
        (_, "type") => (
            is_filled && is_list(value, &|name| TYPES.contains(&name)),
            "the name of a JSON type, or a list of them",
        ),
        (_, "enum") => (value.is_array(), "a list"),
        (_, "required") => (is_list(value, &|_| true), "a list of names"),
        (_, "dependentRequired") => (
            value
                .as_object()
                .is_some_and(|lists| lists.values().all(|list| is_list(list, &|_| true))),
            "an object of lists of names",
        ),
        (_, "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum") => {
            (value.is_number(), "a number")
        }
        (_, "multipleOf") => (
            value.as_f64().is_some_and(|step| step > 0.0),
            "a number above 0",
        ),
        (
            _,
            "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties"
            | "minContains" | "maxContains",
        ) => (
            value
                .as_f64()
                .is_some_and(|count| count >= 0.0 && count.fract() == 0.0),
            "a whole number from 0",
        ),
        (_, "pattern" | "format") => (value.is_string(), "a string"),
        (_, "uniqueItems") => (value.is_boolean(), "true or false"),
        _ => return None,
    })
}
