//! One schema file, with the places in it that a reference can name.

use std::rc::Rc;

use jsonschema::{Draft, uri};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::dialect::{Dialect, Holds};
use crate::json::child;

/// The URI that a file gives itself. `name` is its path within the folder.
pub fn declared_id(name: &str, schema: &Value) -> Option<String> {
    let id = schema.get("$id").or(schema.get("id"))?.as_str()?;
    join(&location(name), id.split('#').next()?)
}

pub struct Document {
    pub name: String,
    pub schema: Rc<Value>,
    /// The root, and then each schema with an id, outer ones first.
    pub resources: Vec<Resource>,
}

pub struct Resource {
    pub pointer: String,
    pub uri: String,
    pub dialect: Dialect,
    pub anchors: Vec<Anchor>,
}

pub struct Anchor {
    /// Empty for `$recursiveAnchor`.
    pub name: String,
    pub pointer: String,
    pub dynamic: bool,
}

impl Document {
    /// `None` for a draft that is too old. `dialect` is for a file that states none.
    pub fn new(name: &str, schema: Rc<Value>, dialect: Dialect) -> Option<Self> {
        let mut resources = vec![Resource {
            pointer: String::new(),
            uri: declared_id(name, &schema).unwrap_or_else(|| location(name)),
            dialect: dialect.within(&schema)?,
            anchors: Vec::new(),
        }];
        index(&schema, "", 0, &mut resources)?;
        Some(Self {
            name: name.to_owned(),
            schema,
            resources,
        })
    }

    /// The index of the innermost resource round a place.
    pub fn resource_at(&self, pointer: &str) -> usize {
        let holds = |resource: &Resource| {
            pointer
                .strip_prefix(&resource.pointer)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.resources.iter().rposition(holds).unwrap_or(0)
    }

    /// The file that a relative path names, unless that leaves the folder.
    pub fn neighbour(&self, path: &str) -> Option<String> {
        let path = percent_encoding::percent_decode_str(path)
            .decode_utf8()
            .ok()?;
        if path.starts_with('/') || path.contains([':', '\\', '\0']) {
            return None;
        }
        let mut names: Vec<_> = self.name.split('/').collect();
        names.pop();
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()?),
                _ => names.push(name),
            }
        }
        Some(names.join("/"))
    }
}

pub fn join(base: &str, reference: &str) -> Option<String> {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ');
    let reference = utf8_percent_encode(reference, ESCAPED).to_string();
    let joined = uri::resolve_against(&uri::from_str(base).ok()?.borrow(), &reference).ok()?;
    Some(joined.as_str().to_owned())
}

fn location(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'/')
        .remove(b'.')
        .remove(b'-')
        .remove(b'_');
    format!(
        "schemas://compared/folder/{}",
        utf8_percent_encode(name, ESCAPED)
    )
}

fn index(schema: &Value, at: &str, mut within: usize, resources: &mut Vec<Resource>) -> Option<()> {
    if let Value::Array(items) = schema {
        return items
            .iter()
            .enumerate()
            .try_for_each(|(step, item)| index(item, &format!("{at}/{step}"), within, resources));
    }
    let Value::Object(keywords) = schema else {
        return Some(());
    };
    let text = |keyword: &str| keywords.get(keyword).and_then(Value::as_str);
    let dialect = resources[within].dialect;
    let id = match dialect {
        _ if dialect.ref_stands_alone() && keywords.contains_key("$ref") => None,
        Dialect::Standard(Draft::Draft4) => text("id"),
        Dialect::Standard(_) => text("$id"),
        _ => text("$id").or(text("id").filter(|id| id.starts_with('#'))),
    };
    let id = id.unwrap_or_default();
    let (address, fragment) = id.split_once('#').unwrap_or((id, ""));
    if !at.is_empty()
        && !address.is_empty()
        && let Some(uri) = join(&resources[within].uri, address)
    {
        within = resources.len();
        resources.push(Resource {
            pointer: at.to_owned(),
            uri,
            dialect: dialect.within(schema)?,
            anchors: Vec::new(),
        });
    }
    let is_recursive = keywords.get("$recursiveAnchor") == Some(&Value::Bool(true));
    let anchors = [
        (Some(fragment).filter(|name| !name.is_empty()), false),
        (text("$anchor"), false),
        (text("$dynamicAnchor"), true),
        (is_recursive.then_some(""), true),
    ];
    for (name, dynamic) in anchors {
        resources[within].anchors.extend(name.map(|name| Anchor {
            name: name.to_owned(),
            pointer: at.to_owned(),
            dynamic,
        }));
    }
    for (keyword, value) in keywords {
        let at = child(at, keyword);
        let is_named = Holds::of(keyword) == Holds::NamedSchemas
            || ["$defs", "definitions", "dependencies"].contains(&keyword.as_str());
        match (keyword.as_str(), value) {
            ("enum" | "const" | "default" | "examples", _) => {}
            (_, Value::Object(members)) if is_named => {
                for (name, member) in members {
                    index(member, &child(&at, name), within, resources)?;
                }
            }
            _ => index(value, &at, within, resources)?,
        }
    }
    Some(())
}
