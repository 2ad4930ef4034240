//! `events.ts`: a type for each definition, and the shapes as data for `reader.ts`.

use std::fmt::{self, Write};

use outbox_contract::json::compact;
use serde_json::{Value, json};

use super::catalogue::{Catalogue, Version};
use super::names::quoted;
use super::shared;
use super::types::{Absence, Body, Branch, Definition, Guard, Rest, Struct, Type};
use crate::report::printable;

pub fn render(catalogue: &Catalogue, mark: &str) -> String {
    let mut out = format!("// {mark}\n{}", include_str!("reader.ts"));
    // Writing to a string cannot fail.
    let _ = write_all(catalogue, &mut out);
    out
}

fn write_all(catalogue: &Catalogue, out: &mut String) -> fmt::Result {
    let shared = shared::definitions(catalogue);
    let definitions = || shared.iter().flatten();
    definitions().try_for_each(|definition| declare(definition, out))?;

    write!(
        out,
        "\n/** An event in the newest version that its message holds and this file knows. */\nexport type Event ="
    )?;
    for Version { metadata, root, .. } in &catalogue.versions {
        let (name, version) = (quoted(&metadata.name), metadata.version);
        write!(
            out,
            "\n  | {{ type: {name}; version: {version}; data: {root} }}"
        )?;
    }
    writeln!(
        out,
        ";

/** Reads a payload from its JSON text. Throws a {{@link DecodeError}}. */
export function decode(type: string, version: number, payload: string): Event {{
  return readPayload(CONTRACTS, type, version, payload) as Event;
}}

const CONTRACTS: Contracts = {{
  versions: ["
    )?;
    for versions in catalogue.events() {
        let roots = versions
            .iter()
            .map(|one| json!([one.metadata.version, one.root]));
        let event = json!([versions[0].metadata.name, roots.collect::<Value>()]);
        writeln!(out, "    {},", literal(&event))?;
    }
    writeln!(out, "  ],\n  shapes: {{")?;
    for Definition { name, body, .. } in definitions() {
        let shape = match body {
            Body::Struct(body) => struct_shape(body),
            Body::Alias { of, .. } => shape(of),
        };
        writeln!(out, "    {name}: {},", literal(&shape))?;
    }
    writeln!(out, "  }},\n}};")
}

fn declare(Definition { name, doc, body }: &Definition, out: &mut String) -> fmt::Result {
    write!(out, "\n{}export type {name} =", comment(doc, ""))?;
    let Struct { fields, rest, .. } = match body {
        Body::Struct(body) => body,
        Body::Alias { of, .. } => {
            for (doc, part) in parts(of) {
                write!(out, "\n{}  | {part}", comment(doc, "  "))?;
            }
            return writeln!(out, ";");
        }
    };
    if fields.is_empty() {
        return writeln!(out, " Record<string, never>;");
    }
    writeln!(out, " {{")?;
    for field in fields {
        let is_plain = field
            .name
            .starts_with(|first: char| first.is_ascii_alphabetic())
            && (field.name.chars()).all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let key = if is_plain {
            field.name.clone()
        } else {
            quoted(&field.name)
        };
        let mark = if field.absence == Absence::Kept {
            "?"
        } else {
            ""
        };
        writeln!(
            out,
            "{}  {key}{mark}: {};",
            comment(&field.doc, "  "),
            spell(&field.of)
        )?;
    }
    if let Rest::Kept(of) = rest {
        // An index signature must take the type of every field too.
        let all = std::iter::once(of)
            .chain(fields.iter().map(|field| &field.of))
            .flat_map(parts);
        let absent = fields
            .iter()
            .any(|field| field.absence == Absence::Kept)
            .then(|| "undefined".to_owned());
        let mut seen = std::collections::HashSet::new();
        let distinct = all
            .map(|(_, part)| part)
            .chain(absent)
            .filter(|part| seen.insert(part.clone()));
        writeln!(
            out,
            "  [key: string]: {};",
            distinct.collect::<Vec<_>>().join(" | ")
        )?;
    }
    writeln!(out, "}};")
}

fn spell(of: &Type) -> String {
    let parts: Vec<_> = parts(of).into_iter().map(|(_, part)| part).collect();
    parts.join(" | ")
}

/// The members of a union, each with its doc comment.
fn parts(of: &Type) -> Vec<(&str, String)> {
    let part = match of {
        Type::Enum(units) => {
            let variants = units.variants.iter();
            return variants
                .map(|one| (one.doc.as_str(), quoted(&one.name)))
                .collect();
        }
        Type::Union(branches) => {
            let mut all: Vec<_> = branches.iter().flat_map(|one| parts(&one.of)).collect();
            all.dedup();
            return all;
        }
        Type::Unknown => "unknown".to_owned(),
        Type::Null => "null".to_owned(),
        Type::Bool => "boolean".to_owned(),
        Type::Integer(bounds) if !bounds.are_safe() => "bigint".to_owned(),
        Type::Integer(_) | Type::Float { .. } => "number".to_owned(),
        Type::Text { .. } if is_timestamp(of) => "Timestamp".to_owned(),
        Type::Text { .. } => "string".to_owned(),
        Type::Constant(value) => value.to_string(),
        Type::List(item, _) if parts(item).len() > 1 => format!("({})[]", spell(item)),
        Type::List(item, _) => format!("{}[]", spell(item)),
        Type::Tuple(items) => format!(
            "[{}]",
            items.iter().map(spell).collect::<Vec<_>>().join(", ")
        ),
        Type::Map { value, .. } => format!("{{ [key: string]: {} }}", spell(value)),
        Type::Named(name) => name.clone(),
    };
    vec![("", part)]
}

fn shape(of: &Type) -> Value {
    let flag = |is_set: bool| is_set.then_some(true);
    let shape = match of {
        Type::Unknown => json!({"is": "unknown"}),
        Type::Null => json!({"is": "null"}),
        Type::Bool => json!({"is": "boolean"}),
        Type::Integer(bounds) => {
            let [min, max] = [bounds.min, bounds.max].map(|end| end.map(|end| end.to_string()));
            let (nonzero, big) = (flag(bounds.nonzero), flag(!bounds.are_safe()));
            json!({"is": "integer", "min": min, "max": max, "nonzero": nonzero, "big": big})
        }
        Type::Float { min, max } => json!({"is": "float", "min": min, "max": max}),
        Type::Text {
            format,
            pattern,
            length,
            ..
        } => {
            let format = pattern.and(format.as_ref());
            json!({"is": "text", "format": format, "pattern": pattern, "time": flag(is_timestamp(of)), "min": length.min, "max": length.max})
        }
        Type::Enum(units) => {
            json!({"is": "enum", "names": units.spellings().collect::<Vec<_>>(), "other": units.other})
        }
        Type::Constant(value) => json!({"is": "constant", "value": value}),
        Type::List(item, length) => {
            json!({"is": "list", "of": shape(item), "min": length.min, "max": length.max})
        }
        Type::Tuple(items) => {
            json!({"is": "tuple", "of": items.iter().map(shape).collect::<Value>()})
        }
        Type::Map {
            integer_keys,
            value,
        } => {
            json!({"is": "map", "of": shape(value), "keys": integer_keys.map(|keys| shape(&Type::Integer(keys)))})
        }
        Type::Union(branches) => {
            json!({"is": "union", "of": branches.iter().map(branch).collect::<Value>()})
        }
        Type::Named(name) => json!({"is": "named", "name": name}),
    };
    without_nulls(shape)
}

/// JavaScript's usual type for a UUID, a decimal and a time without an offset is the string.
fn is_timestamp(of: &Type) -> bool {
    matches!(
        of,
        Type::Text {
            is_native: true,
            ..
        }
    ) && of.has_format("date-time")
}

fn branch(Branch { guards, of }: &Branch) -> Value {
    let guard = |guard: &Guard| match guard {
        Guard::Has(names) => json!({"has": names}),
        Guard::Is(field, names) => json!({"field": field, "is": names}),
        Guard::IsNot(field, names) => json!({"field": field, "isNot": names}),
    };
    let guards = (!guards.is_empty()).then(|| guards.iter().map(guard).collect::<Value>());
    without_nulls(json!({"guards": guards, "of": shape(of)}))
}

fn struct_shape(Struct { fields, rest, .. }: &Struct) -> Value {
    let fields = fields.iter().map(|field| {
        let mut entry = json!({"names": field.names().collect::<Vec<_>>(), "of": shape(&field.of)});
        match &field.absence {
            Absence::Refused => {}
            Absence::Default(value) => entry["default"] = compact(value).into(),
            Absence::Kept => entry["optional"] = true.into(),
        }
        entry
    });
    let rest = match rest {
        Rest::Ignored => Value::Null,
        Rest::Refused => "refused".into(),
        Rest::Kept(of) => shape(of),
    };
    without_nulls(json!({"is": "struct", "fields": fields.collect::<Value>(), "rest": rest}))
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(members) = &mut object {
        members.retain(|_, value| !value.is_null());
    }
    object
}

fn literal(value: &Value) -> String {
    printable(&compact(value))
}

/// No text ends it, or gives the compiler an order.
fn comment(doc: &str, indent: &str) -> String {
    let inert = |line| {
        printable(line)
            .replace("*/", "*\\/")
            .replace("@ts-", "\\@ts-")
    };
    match &doc.lines().map(inert).collect::<Vec<_>>()[..] {
        [] => String::new(),
        [line] => format!("{indent}/** {line} */\n"),
        lines => {
            let lines = lines.iter().map(|line| format!("{indent} * {line}"));
            let lines: Vec<_> = lines.map(|line| line.trim_end().to_owned()).collect();
            format!("{indent}/**\n{}\n{indent} */\n", lines.join("\n"))
        }
    }
}
