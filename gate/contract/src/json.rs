//! JSON as this tool reads, compares and prints it.

use std::fmt::Write;

use serde_json::Value;

/// Marks a string that stands for an integer too large for `Value`.
const WIDE: &str = "\0integer ";

/// The pointer of a member.
pub fn child(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// `value` with the member at `pointer` set, or without it.
pub fn with_member(value: &Value, pointer: &str, member: Option<&Value>) -> Value {
    let (parent, name) = split_last(pointer);
    let mut value = value.clone();
    if let Some(Value::Object(members)) = value.pointer_mut(parent) {
        match member {
            Some(member) => members.insert(name, member.clone()),
            None => members.remove(&name),
        };
    }
    value
}

/// A pointer's parent, and its last name.
pub fn split_last(pointer: &str) -> (&str, String) {
    let (parent, name) = pointer.rsplit_once('/').unwrap_or_default();
    (parent, name.replace("~1", "/").replace("~0", "~"))
}

/// The JSON Pointer of a `$ref` such as `#/$defs/Money`.
pub fn fragment_pointer(reference: &str) -> Option<String> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?)
        .decode_utf8()
        .ok()?;
    (pointer.is_empty() || pointer.starts_with('/')).then(|| pointer.into_owned())
}

/// `i128::MAX` stands for `u128::MAX`, as it does in a range.
pub fn integer(number: i128) -> Value {
    let wide = || {
        if number == i128::MAX {
            format!("{WIDE}{}", u128::MAX)
        } else {
            format!("{WIDE}{number}")
        }
    };
    serde_json::Number::from_i128(number).map_or_else(|| wide().into(), Value::Number)
}

pub fn same_scalar(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        _ => left == right,
    }
}

/// Writes `1.0` as `1`, as many formatters do, so that their output is the same value.
#[expect(
    clippy::cast_possible_truncation,
    reason = "the float is whole and in range"
)]
pub fn normalize(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalize),
        Value::Object(members) => members.values_mut().for_each(normalize),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number
                .as_f64()
                .filter(|float| float.fract() == 0.0 && float.abs() < 9e15)
            {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// One line, with sorted keys.
pub fn compact(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(compact).collect::<Vec<_>>().join(",")
        ),
        Value::Object(members) => {
            let members: Vec<_> = sorted(members)
                .map(|(name, value)| format!("{}:{}", Value::from(name), compact(value)))
                .collect();
            format!("{{{}}}", members.join(","))
        }
        Value::String(text) => {
            let digits = text
                .strip_prefix(WIDE)
                .filter(|digits| digits.parse::<i128>().is_ok() || digits.parse::<u128>().is_ok());
            digits.map_or_else(|| value.to_string(), str::to_owned)
        }
        _ => value.to_string(),
    }
}

/// Indented, with sorted keys. What `on_one_line` picks, by its pointer, is not broken up.
pub fn pretty(value: &Value, on_one_line: &dyn Fn(&str) -> bool) -> String {
    fn write(
        out: &mut String,
        value: &Value,
        at: &str,
        indent: &str,
        on_one_line: &dyn Fn(&str) -> bool,
    ) {
        let (brackets, members): (_, Vec<_>) = match value {
            _ if on_one_line(at) => return out.push_str(&compact(value)),
            Value::Array(items) if !items.is_empty() => {
                (['[', ']'], items.iter().map(|item| (None, item)).collect())
            }
            Value::Object(members) if !members.is_empty() => (
                ['{', '}'],
                sorted(members)
                    .map(|(name, value)| (Some(name), value))
                    .collect(),
            ),
            _ => return out.push_str(&compact(value)),
        };
        let inner = format!("{indent}  ");
        for (index, (name, value)) in members.into_iter().enumerate() {
            let label = name
                .map(|name| format!("{}: ", Value::from(name)))
                .unwrap_or_default();
            let _ = write!(
                out,
                "{}\n{inner}{label}",
                if index == 0 { brackets[0] } else { ',' }
            );
            write(
                out,
                value,
                &child(at, name.unwrap_or("*")),
                &inner,
                on_one_line,
            );
        }
        let _ = write!(out, "\n{indent}{}", brackets[1]);
    }
    let mut out = String::new();
    write(&mut out, value, "", "", on_one_line);
    out + "\n"
}

/// The order of a `Map` depends on a feature that any crate of the build may turn on.
fn sorted(members: &serde_json::Map<String, Value>) -> impl Iterator<Item = (&str, &Value)> {
    members
        .iter()
        .map(|(name, value)| (name.as_str(), value))
        .collect::<std::collections::BTreeMap<_, _>>()
        .into_iter()
}

/// Calls `visit` on a schema's keywords and then on those of each schema inside it, with the pointer.
pub fn each_schema(
    schema: &mut Value,
    at: &str,
    visit: &mut dyn FnMut(&str, &mut serde_json::Map<String, Value>),
) {
    let Value::Object(keywords) = schema else {
        return;
    };
    visit(at, keywords);
    for (keyword, value) in keywords {
        let at = child(at, keyword);
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions",
                Value::Object(members),
            ) => {
                members
                    .iter_mut()
                    .for_each(|(name, schema)| each_schema(schema, &child(&at, name), visit));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(items)) => {
                items.iter_mut().enumerate().for_each(|(index, schema)| {
                    each_schema(schema, &format!("{at}/{index}"), visit)
                });
            }
            (
                "items"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "unevaluatedItems"
                | "propertyNames"
                | "contains"
                | "not"
                | "if"
                | "then"
                | "else",
                schema,
            ) => each_schema(schema, &at, visit),
            _ => {}
        }
    }
}
