//! From the shapes that a version reads to named types.

use std::collections::{HashMap, VecDeque};

use outbox_contract::contract::Metadata;
use outbox_contract::shape::{Alt, Floats, Id, Integers, Keys, Label, List, Model, Object};
use serde_json::Value;

use super::names::{Scope, pascal_case};
use super::tolerance::{Tolerance, pattern_of};
use super::types::{
    Absence, Body, Bounds, Branch, Definition, Field, Length, Rest, Struct, Type, doc,
};
use super::variants::{guards, tags_of_all, units};

/// A larger type gets a name, so that using it twice does not double the output.
const MAX_INLINE: usize = 16;
/// The keywords that may bring fields or kinds of their own. Other constraints only go unchecked.
const RESHAPING: [&str; 4] = ["if", "dependentSchemas", "$dynamicRef", "$ref"];

/// A version's types, of which one is named `root`, and the shapes that are typed as unknown.
pub fn definitions(
    model: &Model,
    metadata: &Metadata,
    root: &str,
    scope: &mut Scope,
    has_native_types: bool,
) -> (Vec<Definition>, Vec<(String, &'static str)>) {
    let mut reading = Reading {
        model,
        tolerance: Tolerance::of(model, metadata),
        root,
        scope,
        has_native_types,
        places: HashMap::new(),
        named: HashMap::new(),
        pending: VecDeque::new(),
        definitions: Vec::new(),
        unknowns: Vec::new(),
    };
    reading.place(model.root, root);
    while let Some((name, object, is_wrapper)) = reading.pending.pop_front() {
        let body = Body::Struct(reading.body(&name, object, is_wrapper));
        reading.define(name, &object.pointer, body);
    }
    reading.unknowns.sort_unstable();
    reading.unknowns.dedup();
    (reading.definitions, reading.unknowns)
}

struct Reading<'a> {
    model: &'a Model,
    tolerance: Tolerance,
    root: &'a str,
    scope: &'a mut Scope,
    has_native_types: bool,
    places: HashMap<Id, Visit>,
    /// By the pointers that a type is made of. `Option<T>` repeats the alternatives of `T`.
    named: HashMap<Vec<&'a str>, String>,
    /// Structs that have a name and no fields yet, and whether each wraps a variant's data.
    pending: VecDeque<(String, &'a Object, bool)>,
    definitions: Vec<Definition>,
    unknowns: Vec<(String, &'static str)>,
}

enum Visit {
    /// It has a name once it has been met inside itself.
    Open(Option<String>),
    Done(Type),
}

impl<'a> Reading<'a> {
    /// `hint` names a type that has no name of its own.
    fn place(&mut self, node: Id, hint: &str) -> Type {
        let pointer = &self.model.nodes[node].pointer;
        let is_root = node == self.model.root;
        let own = self.def_name(pointer).filter(|_| is_def(pointer));
        let hint = own.as_deref().filter(|_| !is_root).unwrap_or(hint);
        let claim = |scope: &mut Scope| {
            if is_root {
                self.root.to_owned()
            } else {
                scope.claim(hint)
            }
        };
        match self.places.get_mut(&node) {
            Some(Visit::Done(done)) => return done.clone(),
            Some(Visit::Open(name)) => {
                return Type::Named(name.get_or_insert_with(|| claim(self.scope)).clone());
            }
            None => self.places.insert(node, Visit::Open(None)),
        };
        let mut of = self.alternatives(node, hint);
        let recursive = match self.places.remove(&node) {
            Some(Visit::Open(name)) => name,
            _ => None,
        };
        let needs_name = match &of {
            Type::Named(name) => is_root && name != self.root,
            _ => is_root || own.is_some() || of.size() > MAX_INLINE,
        };
        if needs_name || recursive.is_some() {
            let is_recursive = recursive.is_some();
            let name = match recursive {
                Some(name) => name,
                None if is_root => self.root.to_owned(),
                None => self.scope.claim(hint),
            };
            self.define(name.clone(), pointer, Body::Alias { of, is_recursive });
            of = Type::Named(name);
        }
        self.places.insert(node, Visit::Done(of.clone()));
        of
    }

    /// As [`place`](Self::place), with what the code reads at `pointer` beyond its schema.
    fn member(&mut self, node: Id, pointer: &str, hint: &str) -> Type {
        let of = self.place(node, hint);
        let Some(further) = self.tolerance.also_reads.get(pointer) else {
            return of;
        };
        let mut branches = of.into_branches();
        branches.extend(further.iter().cloned().map(Branch::from));
        Type::union(branches)
    }

    fn item(&mut self, node: Id, hint: &str) -> Type {
        self.member(node, &self.model.nodes[node].pointer, hint)
    }

    fn alternatives(&mut self, node: Id, hint: &str) -> Type {
        let (place, alts) = (&self.model.nodes[node], self.model.alts(node));
        let has = |keyword: &&str| {
            place
                .constraints
                .iter()
                .any(|one| one.get(keyword).is_some())
        };
        let is_open = alts.iter().any(|alt| matches!(alt, Alt::Any));
        if RESHAPING.iter().any(has) || is_open && !place.constraints.is_empty() {
            return self.unknown(node, "has a condition that no type expresses");
        } else if self.tolerance.incomplete.contains(&node) {
            return self.unknown(node, "has a variant that its schema hides");
        } else if alts.is_empty() {
            return self.unknown(node, "allows no value");
        }

        // The variants of one Rust enum get that enum's name.
        let values = alts
            .iter()
            .filter(|alt| !matches!(alt, Alt::Null | Alt::Other));
        let mut origins: Vec<_> = values.filter_map(origin).collect();
        let mut defs = origins.iter().map(|pointer| self.def_name((*pointer)?));
        let first = defs.next().flatten();
        let is_struct = matches!(origins[..], [Some(only)] if is_def(only))
            && alts.iter().any(|alt| matches!(alt, Alt::Object(_)));
        let is_enum = !is_struct && node != self.model.root && defs.all(|def| def == first);
        let enum_name = first.filter(|_| is_enum);

        let mut branches = self.branches(node, enum_name.as_deref().unwrap_or(hint));
        if let Some(wanted) = enum_name {
            origins.push(Some("enum"));
            let key: Vec<_> = origins.into_iter().flatten().collect();
            let def: String = key[0].split_inclusive('/').take(3).collect();
            let name = self.named.get(&key).cloned().unwrap_or_else(|| {
                let (name, of) = (self.scope.claim(&wanted), Type::union(branches.clone()));
                let is_recursive = false;
                let body = Body::Alias { of, is_recursive };
                self.define(name.clone(), def.trim_end_matches('/'), body);
                name
            });
            self.named.insert(key, name.clone());
            branches = vec![Type::Named(name).into()];
        }
        if alts.iter().any(is_null) {
            branches.push(Type::Null.into());
        }
        Type::union(branches)
    }

    /// Without null. All unit variants make one branch, in the place of the first.
    fn branches(&mut self, node: Id, hint: &str) -> Vec<Branch> {
        let (mut branches, mut units) = (Vec::new(), Some(units(self.model, node)));
        let tags = tags_of_all(self.model, node);
        for (index, alt) in self.model.alts(node).iter().enumerate() {
            let of = match alt {
                Alt::Null | Alt::Other => continue,
                Alt::Any => Type::Unknown,
                Alt::Bool => Type::Bool,
                Alt::Integer(integers) => Type::Integer((*integers).into()),
                Alt::Float(Floats { min, max, .. }) => Type::Float {
                    min: (*min > f64::MIN).then_some(*min),
                    max: (*max < f64::MAX).then_some(*max),
                },
                Alt::Text(text) => {
                    let format = text
                        .format
                        .as_deref()
                        .filter(|_| !self.tolerance.misformatted.contains(&node));
                    Type::Text {
                        format: format.map(str::to_owned),
                        pattern: format.and_then(pattern_of),
                        length: Length::new(text.min, text.max),
                        is_native: self.has_native_types,
                    }
                }
                Alt::Const(Value::String(_), _) => match units.take() {
                    Some(units) => Type::Enum(units),
                    None => continue,
                },
                Alt::Const(value, _) => constant(value)
                    .unwrap_or_else(|| self.unknown(node, "has a constant that no type expresses")),
                Alt::List(list) => self.list(node, list, hint),
                Alt::Object(object) if object.fields.is_empty() && !object.entries.is_empty() => {
                    Type::Map {
                        integer_keys: match object.entries[..] {
                            [(Keys::Integer(keys), _)] => Some(keys.into()),
                            _ => None,
                        },
                        value: Box::new(self.entry(node, object, hint)),
                    }
                }
                Alt::Object(object) => {
                    branches.push(Branch {
                        guards: guards(self.model, node, alt, object, &tags),
                        of: Type::Named(self.struct_name(node, index, object, hint)),
                    });
                    continue;
                }
            };
            branches.extend(of.into_branches());
        }
        branches
    }

    fn list(&mut self, node: Id, list: &List, hint: &str) -> Type {
        let length = list.prefix.len() as u64;
        if length == 0 {
            let item = self.item(list.rest, &format!("{hint}Item"));
            return Type::List(Box::new(item), Length::new(list.min, list.max));
        } else if list.max > length || list.min > list.max {
            return self.unknown(node, "is a tuple with further items");
        }
        let items: Vec<_> = (list.prefix.iter().enumerate())
            .map(|(index, item)| self.item(*item, &format!("{hint}Item{index}")))
            .collect();
        // Items with a default may be missing at the end.
        let lengths = (0..=items.len()).rev();
        let lengths = lengths.filter(|length| (list.min..=list.max).contains(&(*length as u64)));
        let tuples = lengths.map(|length| Type::Tuple(items[..length].to_vec()).into());
        Type::union(tuples.collect())
    }

    fn entry(&mut self, node: Id, object: &Object, hint: &str) -> Type {
        match object.entries[..] {
            [(_, value)] => self.item(value, &format!("{hint}Value")),
            _ => self.unknown(node, "has entries whose type depends on their key"),
        }
    }

    fn struct_name(&mut self, node: Id, index: usize, object: &'a Object, hint: &str) -> String {
        let fields = object.fields.values().map(|field| field.pointer.as_str());
        let key: Vec<_> = fields.chain([object.pointer.as_str()]).collect();
        if let Some(name) = self.named.get(&key) {
            return name.clone();
        }
        let alts = self.model.alts(node);
        let label = self.model.label(&alts[index]);
        let has_rivals = alts.iter().filter(|alt| !is_null(alt)).count() > 1;
        let name = if node == self.model.root && alts.len() == 1 {
            self.root.to_owned()
        } else {
            let tags = self.model.tags(object).map(|(_, tag)| pascal_case(tag));
            let suffix = match &label {
                Some(Label::Wrapper(name)) => pascal_case(name),
                Some(_) if has_rivals || !is_def(&object.pointer) => tags.collect(),
                None if has_rivals && !is_def(&object.pointer) => format!("Variant{}", index + 1),
                _ => String::new(),
            };
            let base = self.def_name(&object.pointer);
            self.scope
                .claim(&(base.unwrap_or_else(|| hint.to_owned()) + &suffix))
        };
        let is_wrapper = matches!(label, Some(Label::Wrapper(_)));
        self.named.insert(key, name.clone());
        self.pending.push_back((name.clone(), object, is_wrapper));
        name
    }

    fn body(&mut self, owner: &str, object: &Object, is_wrapper: bool) -> Struct {
        let mut fields = Vec::new();
        for (name, field) in &object.fields {
            let hint = pascal_case(if is_wrapper { "data" } else { name });
            let takes_null = self.model.alts(field.node).iter().any(is_null);
            let of = self.member(field.node, &field.pointer, &format!("{owner}{hint}"));
            let may_be_null = of == Type::Unknown
                || self.tolerance.also_reads.contains_key(&field.pointer)
                || self.model.invalid_at(field.node, &Value::Null).is_none();
            fields.push(Field {
                name: name.clone(),
                aliases: field.aliases.clone(),
                doc: doc(self.model, &field.pointer),
                of,
                refuses_null: !may_be_null,
                is_omitted: self.tolerance.omitted.contains(&field.pointer),
                absence: match self.tolerance.defaults.get(&field.pointer) {
                    _ if field.required => Absence::Refused,
                    Some(Some(value)) => Absence::Default(value.clone()),
                    None if takes_null => Absence::Default(Value::Null),
                    _ => Absence::Kept,
                },
            });
        }
        let rest = if let Some((_, node)) = object.entries.first() {
            Rest::Kept(self.entry(*node, object, owner))
        } else if object.closed.is_some() && (is_wrapper || !self.tolerance.has_hidden_fields) {
            Rest::Refused
        } else {
            Rest::Ignored
        };
        let variants = object
            .pointer
            .rsplit_once("/oneOf/")
            .and_then(|(variants, _)| self.model.schema.pointer(variants));
        let is_personal = object.fields.contains_key("plain")
            && variants.is_some_and(|schema| schema.get("x-personal").is_some());
        Struct {
            fields,
            rest,
            is_personal,
        }
    }

    fn define(&mut self, name: String, pointer: &str, body: Body) {
        let doc = doc(self.model, pointer);
        self.definitions.push(Definition { name, doc, body });
    }

    fn unknown(&mut self, node: Id, why: &'static str) -> Type {
        let pointer = self.model.nodes[node].pointer.clone();
        self.unknowns.push((pointer, why));
        Type::Unknown
    }

    /// The name of the Rust type that a schema is, or is a variant of.
    fn def_name(&self, pointer: &str) -> Option<String> {
        let mut steps = pointer.strip_prefix("/$defs/")?.split('/');
        let name = steps.next()?;
        let is_variant = |step: &str| step.ends_with("Of") || step.parse::<usize>().is_ok();
        steps
            .all(is_variant)
            .then(|| format!("{}{}", self.root, pascal_case(name)))
    }
}

fn is_null(alt: &Alt) -> bool {
    matches!(alt, Alt::Null)
}

fn is_def(pointer: &str) -> bool {
    let name = pointer.strip_prefix("/$defs/");
    name.is_some_and(|name| !name.contains('/'))
}

/// Nothing for an alias, and otherwise where a variant is declared, if that is known.
#[expect(clippy::option_option, reason = "the outer one filters")]
fn origin(alt: &Alt) -> Option<Option<&str>> {
    match alt {
        Alt::Const(_, at) if at.is_empty() => None,
        Alt::Const(_, at) => Some(Some(at)),
        Alt::Object(object) if !object.fields.is_empty() => Some(Some(&object.pointer)),
        _ => Some(None),
    }
}

fn constant(value: &Value) -> Option<Type> {
    if value.is_boolean() {
        return Some(Type::Constant(value.clone()));
    }
    let number = value.as_number()?.as_i128()?;
    let bounds = Bounds::from(Integers {
        min: number,
        max: number,
        nonzero: false,
    });
    Some(if bounds.are_safe() {
        Type::Constant(value.clone())
    } else {
        Type::Integer(bounds)
    })
}
