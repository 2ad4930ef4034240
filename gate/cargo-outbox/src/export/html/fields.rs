//! A payload as the rows of a table, and how two such tables differ.

use std::collections::HashMap;

use outbox_contract::json::compact;
use outbox_contract::shape::Integers;

use crate::export::catalogue::Version;
use crate::export::names::quoted;
use crate::export::types::{
    Absence, Body, Branch, Definition, Enum, Field, Guard, Length, Rest, Struct, Type,
};

/// Past this many, nested types are not opened.
const MAX_ROWS: usize = 1000;

pub struct Row {
    /// From the payload down, with `*` for any item or entry, and a variant in parentheses.
    pub path: String,
    /// A field's name, or a variant as it is on the wire.
    pub name: String,
    /// What a search finds it by: a field's path with dots, or a variant's name.
    pub term: String,
    pub is_variant: bool,
    /// The Rust type that it holds, if that has a name.
    pub type_name: Option<String>,
    pub depth: usize,
    pub of: String,
    /// What its absence means, and its other names.
    pub remark: String,
    pub doc: String,
}

pub enum Change<'a> {
    Added(&'a Row),
    Removed(&'a Row),
    Changed(&'a Row, &'a Row),
}

pub fn rows(version: &Version) -> Vec<Row> {
    let definitions = version.definitions.iter();
    let mut table = Table {
        definitions: definitions.map(|one| (one.name.as_str(), one)).collect(),
        root: &version.root,
        open: Vec::new(),
        fields: Vec::new(),
        rows: Vec::new(),
    };
    table.open_named(&version.root, "", 0, &[]);
    table.rows
}

/// What lies inside a field that came or went is not listed.
pub fn changes<'a>(old: &'a [Row], new: &'a [Row]) -> Vec<Change<'a>> {
    let by_path = |rows: &'a [Row]| -> HashMap<_, _> {
        rows.iter().map(|row| (row.path.as_str(), row)).collect()
    };
    let only_in = |rows: &'a [Row], others: &HashMap<&str, &Row>| {
        let mut found: Vec<&Row> = Vec::new();
        for row in rows.iter().filter(|row| !others.contains_key(&*row.path)) {
            let is_inside =
                |outer: &&Row| outer.depth < row.depth && row.path.starts_with(&outer.path);
            if !found.last().is_some_and(is_inside) {
                found.push(row);
            }
        }
        found
    };
    let (before, after) = (by_path(old), by_path(new));
    let changed = new.iter().filter_map(|is| {
        let was = before.get(&*is.path)?;
        ((&was.of, &was.remark) != (&is.of, &is.remark)).then_some(Change::Changed(was, is))
    });
    changed
        .chain(only_in(new, &before).into_iter().map(Change::Added))
        .chain(only_in(old, &after).into_iter().map(Change::Removed))
        .collect()
}

struct Table<'a> {
    definitions: HashMap<&'a str, &'a Definition>,
    root: &'a str,
    /// The types that are being opened, so that a recursive one is opened once.
    open: Vec<&'a str>,
    /// The names of the fields that lead to the present row.
    fields: Vec<String>,
    rows: Vec<Row>,
}

impl<'a> Table<'a> {
    fn open(&mut self, of: &'a Type, path: &str, depth: usize) {
        match of {
            Type::Named(name) => self.open_named(name, path, depth, &[]),
            Type::List(inner, _) | Type::Map { value: inner, .. } => {
                self.open(inner, &format!("{path}/*"), depth);
            }
            Type::Tuple(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.member(&index.to_string(), item, String::new(), "", (path, depth));
                }
            }
            Type::Enum(units)
                if units.variants.len() > 1 || units.other.is_some() || depth == 0 =>
            {
                self.units(units, path, depth);
            }
            Type::Union(branches) => {
                let values = branches.iter().filter(|branch| branch.of != Type::Null);
                let is_choice = values.clone().count() > 1;
                values.for_each(|branch| self.branch(branch, is_choice, path, depth));
            }
            _ => {}
        }
    }

    fn units(&mut self, units: &Enum, path: &str, depth: usize) {
        for variant in &units.variants {
            let is_other = units.other.as_ref() == Some(&variant.name);
            let remark = if is_other {
                "also any unknown name"
            } else {
                ""
            };
            self.variant(
                (&variant.name, quoted(&variant.name)),
                remark,
                &variant.doc,
                (path, depth),
            );
        }
    }

    fn branch(
        &mut self,
        Branch { guards, of }: &'a Branch,
        is_choice: bool,
        path: &str,
        depth: usize,
    ) {
        let name = match (of, is_choice) {
            (_, false) => return self.open(of, path, depth),
            (Type::Named(name), true) => name,
            (Type::Enum(units), true) => return self.units(units, path, depth),
            (_, true) => {
                let words = self.words(of);
                let path = self.variant((&words, words.clone()), "no tag", "", (path, depth));
                return self.open(of, &path, depth + 1);
            }
        };
        let Definition { doc, body, .. } = self.definitions[name.as_str()];
        let (at, short) = ((path, depth), self.short(name));
        let tags: Vec<_> = guards
            .iter()
            .filter_map(|guard| match guard {
                Guard::Is(field, names) => Some((
                    field.as_str(),
                    names.first()?.as_str(),
                    quoted(names.first()?),
                )),
                Guard::IsNot(field, _) => {
                    Some((field.as_str(), "any other", "any other".to_owned()))
                }
                Guard::Has(_) => None,
            })
            .collect();
        match (body, &tags[..]) {
            (
                Body::Struct(Struct {
                    fields,
                    rest: Rest::Refused,
                    ..
                }),
                [],
            ) if fields.len() == 1 => {
                let Field { name, of, .. } = &fields[0];
                let data = if matches!(of, Type::Named(inner) if inner.ends_with("Data")) {
                    String::new()
                } else {
                    self.words(of)
                };
                let path = self.variant((name, format!("{{{}: …}}", quoted(name))), &data, doc, at);
                self.open(of, &path, depth + 1);
            }
            (Body::Struct(Struct { fields, .. }), [(_, label, _), ..]) => {
                let members = tags
                    .iter()
                    .map(|(field, _, value)| format!("{}: {value}", quoted(field)));
                let more = (fields.len() > tags.len()).then(|| "…".to_owned());
                let wire = format!("{{{}}}", members.chain(more).collect::<Vec<_>>().join(", "));
                let path = self.variant((label, wire), "", doc, at);
                self.open_named(
                    name,
                    &path,
                    depth + 1,
                    &tags.iter().map(|tag| tag.0).collect::<Vec<_>>(),
                );
            }
            (Body::Struct(Struct { fields, .. }), []) => {
                let members: Vec<_> = fields
                    .iter()
                    .map(|field| format!("{}: …", quoted(&field.name)))
                    .collect();
                let path = self.variant(
                    (short, format!("{{{}}}", members.join(", "))),
                    "no tag",
                    doc,
                    at,
                );
                self.open(of, &path, depth + 1);
            }
            (Body::Alias { .. }, _) => {
                let path = self.variant((short, short.to_owned()), "no tag", doc, at);
                self.open(of, &path, depth + 1);
            }
        }
    }

    /// The fields in `tags` are shown with their variant already.
    fn open_named(&mut self, name: &'a str, path: &str, depth: usize, tags: &[&str]) {
        if self.open.contains(&name) || self.rows.len() >= MAX_ROWS {
            return;
        }
        self.open.push(name);
        match &self.definitions[name].body {
            Body::Alias { of, .. } => self.open(of, path, depth),
            Body::Struct(body) => {
                for field in body
                    .fields
                    .iter()
                    .filter(|field| !tags.contains(&field.name.as_str()))
                {
                    let absence = match &field.absence {
                        Absence::Refused => None,
                        Absence::Default(value) if !value.is_null() => {
                            Some(format!("default {}", compact(value)))
                        }
                        _ => Some("may be missing".to_owned()),
                    };
                    let aliases = field
                        .aliases
                        .iter()
                        .map(|alias| format!("also read as {alias}"));
                    let remark = absence
                        .into_iter()
                        .chain(aliases)
                        .collect::<Vec<_>>()
                        .join(", ");
                    self.member(&field.name, &field.of, remark, &field.doc, (path, depth));
                }
                if let Rest::Kept(of) = &body.rest {
                    self.member("*", of, "any other member".to_owned(), "", (path, depth));
                }
            }
        }
        self.open.pop();
    }

    fn member(
        &mut self,
        name: &str,
        of: &'a Type,
        remark: String,
        doc: &str,
        (path, depth): (&str, usize),
    ) {
        let path = format!("{path}/{name}");
        let of_type = match of {
            Type::Named(name) if doc.is_empty() => &self.definitions[name.as_str()].doc,
            _ => doc,
        };
        let held = of.clone().names_mut().first().map(|name| (**name).clone());
        let type_name = held
            .as_deref()
            .and_then(|name| name.strip_prefix(self.root))
            .filter(|short| !short.is_empty());
        self.fields.push(name.to_owned());
        self.rows.push(Row {
            path: path.clone(),
            name: name.to_owned(),
            term: self.fields.join("."),
            is_variant: false,
            type_name: type_name.map(str::to_owned),
            depth,
            of: self.words(of),
            remark,
            doc: of_type.to_owned(),
        });
        self.open(of, &path, depth + 1);
        self.fields.pop();
    }

    /// Gives its path.
    fn variant(
        &mut self,
        (name, wire): (&str, String),
        remark: &str,
        doc: &str,
        (path, depth): (&str, usize),
    ) -> String {
        let path = format!("{path} ({name})");
        self.rows.push(Row {
            path: path.clone(),
            name: wire,
            term: name.to_owned(),
            is_variant: true,
            type_name: None,
            depth,
            of: "variant".to_owned(),
            remark: remark.to_owned(),
            doc: doc.to_owned(),
        });
        path
    }

    fn words(&self, of: &Type) -> String {
        let sized = |words: String, length: Length| match (length.min, length.max) {
            (None, None) => words,
            (min, max) if min == max => format!("{words}, length {}", min.unwrap_or(0)),
            (min, None) => format!("{words}, length {} or more", min.unwrap_or(0)),
            (min, Some(max)) => format!("{words}, length {} to {max}", min.unwrap_or(0)),
        };
        match of {
            Type::Unknown => "any JSON".to_owned(),
            Type::Null => "null".to_owned(),
            Type::Bool => "boolean".to_owned(),
            Type::Integer(bounds) => Integers {
                min: bounds.min.unwrap_or(i128::MIN),
                max: bounds.max.unwrap_or(i128::MAX),
                nonzero: bounds.nonzero,
            }
            .to_string(),
            Type::Float { .. } => "number".to_owned(),
            Type::Text { format, length, .. } => {
                sized(format.clone().unwrap_or("string".to_owned()), *length)
            }
            Type::Enum(units) => match &units.variants[..] {
                [only] => format!("\"{}\"", only.name),
                _ => "enum".to_owned(),
            },
            Type::Constant(value) => value.to_string(),
            Type::List(item, length) => sized(format!("list of {}", self.words(item)), *length),
            Type::Tuple(items) => format!("tuple of {}", items.len()),
            Type::Map { value, .. } => format!("map of {}", self.words(value)),
            Type::Union(branches) => branches
                .iter()
                .map(|one| self.words(&one.of))
                .collect::<Vec<_>>()
                .join(" or "),
            Type::Named(name) => match &self.definitions[name.as_str()].body {
                Body::Alias {
                    of: of @ (Type::Integer(_) | Type::Text { .. }),
                    ..
                } => {
                    format!("{} ({})", self.short(name), self.words(of))
                }
                _ => self.short(name).to_owned(),
            },
        }
    }

    /// A type's name without the version's, so that it is the same in the next one.
    fn short<'n>(&self, name: &'n str) -> &'n str {
        let short = name.strip_prefix(self.root);
        short
            .filter(|short| !short.is_empty())
            .unwrap_or("this event")
    }
}
